//! The matrix product. `product.h` has what its kernels share.

use async_ze::{Buffer, Commands, Grid, In, Out, Recorder, Result};

use crate::Matrix;
use crate::kernels::Module;
use crate::refusals::{apart, invalid};
use crate::tuning::{Family, Tuning, groups, has_many_registers, vector_lanes};

static ROW: [&[u8]; 1] = variants!("product_row");
static CPU: [&[u8]; 1] = variants!("product_cpu");
static GPU: [&[u8]; 2] = variants!("product_gpu_large", "product_gpu_small");

/// The rows and columns that a group computes, and its work-items, as the sources have them.
type Tile = ([usize; 2], usize);
const GPU_TILES: [Tile; 2] = [([128, 128], 256), ([32, 64], 128)];
/// The rows of a panel of a, and the panels of a group.
const CPU_ROWS: [usize; 2] = [6, 32];
/// The panels and the depth that a work-item packs.
const PACKED: [usize; 2] = [8, 512];

/// Sets `c` to the product of `a` and `b`, for each matrix of its batch. If `a` or `b` is a single
/// matrix, that is in every product.
#[doc(alias("gemm", "sgemm", "gemv"))]
pub fn matmul<C: Commands>(commands: &mut C, a: &Matrix, b: &Matrix, c: &Matrix) -> C::Receipt<()> {
    commands.group("matmul", |steps| {
        steps.output(&c.buffer);
        check(steps, a, b, c)?;
        let [m, n] = c.shape();
        if [m, n, c.count].contains(&0) {
            return Ok(());
        }
        let [a, b] = [a, b].map(Operand::of);
        let mut product = Product {
            size: [m, n, a.depth],
            a,
            b,
            c,
        };
        // A kernel writes whole rows of c, and the quick one takes only one.
        if m != 1 && (n == 1 || c.is_transposed) {
            product = product.transposed();
        }
        match Tuning::of(steps).family {
            family if product.size[0] == 1 => {
                product.of_one_row(steps, family, c.is_transposed == (m == 1))
            }
            Family::Cpu => product.of_panels(steps)?,
            Family::Gpu => product.of_tiles(steps),
        }
        Ok(())
    })
}

fn check(steps: &mut Recorder, a: &Matrix, b: &Matrix, c: &Matrix) -> Result<()> {
    let ([m, k], [depth, n], [rows, columns]) = (a.shape(), b.shape(), c.shape());
    if [depth, rows, columns] != [k, m, n] {
        return Err(invalid(format_args!(
            "`a` is {m} × {k} and `b` is {depth} × {n}, which does not give the {rows} × {columns} of `c`"
        )));
    }
    for (name, factor) in [("a", a), ("b", b)] {
        if factor.count != 1 && factor.count != c.count {
            let (count, wanted) = (factor.count, c.count);
            return Err(invalid(format_args!(
                "`{name}` is a batch of {count}, and `c` one of {wanted}"
            )));
        }
        factor.check(name)?;
        apart(steps, ("c", &c.buffer), (name, &factor.buffer))?;
    }
    c.check("c")?;
    match c.is_disjoint() {
        true => Ok(()),
        false => Err(invalid("the matrices of `c` overlap each other")),
    }
}

#[derive(Clone)]
struct Operand {
    buffer: Buffer<f32>,
    layout: [u64; 2],
    is_transposed: bool,
    /// Its columns, which for a are the depth of the product.
    depth: usize,
}

impl Operand {
    fn of(matrix: &Matrix) -> Self {
        Self {
            buffer: matrix.buffer.clone(),
            layout: matrix.layout(),
            is_transposed: matrix.is_transposed,
            depth: matrix.shape()[1],
        }
    }
}

/// A product that has passed [`check`], and has elements.
struct Product<'a> {
    /// m, n and k.
    size: [usize; 3],
    a: Operand,
    b: Operand,
    c: &'a Matrix,
}

impl Product<'_> {
    /// The product whose result is the transpose of this one's.
    fn transposed(mut self) -> Self {
        self.size.swap(0, 1);
        std::mem::swap(&mut self.a, &mut self.b);
        self.a.is_transposed ^= true;
        self.b.is_transposed ^= true;
        self
    }

    fn module(&self, spirv: &'static [u8]) -> Module {
        Module::new(
            spirv,
            &[self.a.is_transposed.into(), self.b.is_transposed.into()],
        )
    }

    fn tiles(&self, ([rows, columns], _): Tile) -> usize {
        self.size[0].div_ceil(rows) * self.size[1].div_ceil(columns) * self.c.count
    }

    /// With `is_stored_column`, the results go down a column of what `c` stores.
    fn of_one_row(&self, steps: &mut Recorder, family: Family, is_stored_column: bool) {
        let group = match (self.b.is_transposed, family) {
            (true, _) => [64, 4],
            (false, Family::Cpu) => [256, 1],
            (false, Family::Gpu) => [8, 32],
        };
        let count = self.tiles(([1, group[usize::from(self.b.is_transposed)]], 256));
        let [row, batch] = self.c.layout();
        let layout = [if is_stored_column { row } else { 1 }, batch];
        let grid = Grid::new([count * group[0], group[1]]).group(group);
        self.launch(steps, self.module(ROW[0]), grid, layout);
    }

    fn of_tiles(&self, steps: &mut Recorder) {
        // A large tile loads less for each product, but few of them leave parts of the GPU idle.
        let device = steps.device();
        let is_small = self.tiles(GPU_TILES[0]) < device.info().compute().units() as usize
            || self.size[0].min(self.size[1]) <= 64
            || !has_many_registers(device.info());
        let (spirv, tile) = (GPU[usize::from(is_small)], GPU_TILES[usize::from(is_small)]);
        self.launch(
            steps,
            self.module(spirv),
            groups(self.tiles(tile), tile.1),
            self.c.layout(),
        );
    }

    fn of_panels(mut self, steps: &mut Recorder) -> Result<()> {
        type Args = (u64, u64, [u64; 2], In<f32>, Out<f32>);
        let ([rows, items], k) = (CPU_ROWS, self.size[2]);
        let panel = [rows, 2 * vector_lanes()];
        let settings = [
            self.a.is_transposed.into(),
            self.b.is_transposed.into(),
            panel[1] as i32,
        ];
        let module = Module::new(CPU[0], &settings);
        for (side, (name, operand)) in [("pack_a", &mut self.a), ("pack_b", &mut self.b)]
            .into_iter()
            .enumerate()
        {
            let (lines, count) = (
                self.size[side],
                if operand.layout[1] == 0 {
                    1
                } else {
                    self.c.count
                },
            );
            let (panels, each) = (
                lines.div_ceil(panel[side]),
                lines.next_multiple_of(panel[side]) * k,
            );
            let packed = steps.scratch(each.saturating_mul(count))?;
            // SAFETY: it reads the matrices, which are inside their buffer, and writes all their panels.
            let kernel = unsafe { module.unchecked::<Args>(name) };
            let grid = groups(
                panels.div_ceil(PACKED[0]) * k.div_ceil(PACKED[1]) * count,
                1,
            );
            steps.launch(
                kernel,
                grid,
                (
                    lines as u64,
                    k as u64,
                    operand.layout,
                    &operand.buffer,
                    &packed,
                ),
            );
            (operand.buffer, operand.layout) =
                (packed, [0, if count == 1 { 0 } else { each as u64 }]);
        }
        // A wide tile reads a less often, but every core needs a few tiles.
        let enough = 4 * steps.device().info().compute().units() as usize;
        let tile = |columns| ([rows * items, columns], items);
        let columns = [512, 256, 128]
            .into_iter()
            .find(|columns| self.tiles(tile(*columns)) >= enough)
            .unwrap_or(64);
        self.b.layout[0] = columns as u64;
        self.launch(
            steps,
            module,
            groups(self.tiles(tile(columns)), items),
            self.c.layout(),
        );
        Ok(())
    }

    fn launch(&self, steps: &mut Recorder, module: Module, grid: Grid, c_layout: [u64; 2]) {
        let ([m, n, k], Self { a, b, c, .. }) = (self.size.map(|size| size as u64), self);
        let args = (
            m, n, k, a.layout, b.layout, c_layout, &a.buffer, &b.buffer, &c.buffer,
        );
        with_output!(c.is_whole(), |To| {
            type Args = (
                u64,
                u64,
                u64,
                [u64; 2],
                [u64; 2],
                [u64; 2],
                In<f32>,
                In<f32>,
                To<f32>,
            );
            // SAFETY: the grid has a group for each of the kernel's tiles. It touches only the
            // matrices' elements, which are inside their buffers, and writes all those of c.
            let kernel = unsafe { module.unchecked::<Args>("product") };
            steps.launch(kernel, grid, args)
        });
    }
}
