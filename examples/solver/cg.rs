//! Conjugate gradients with a Jacobi preconditioner, wholly on the device.

use anyhow::{Result, ensure};
use async_ze::{Buffer, CommandBuffer, Commands, Device, Grid, Queue};

use crate::matrix::Matrix;
use crate::precision::{Kernels, Real};

/// The work-items in a group of `partial_dot`.
const GROUP: usize = 128;
/// The iterations between two looks at the residual.
const STRIDE: usize = 25;

#[derive(Clone, Copy)]
pub enum Mode {
    Replayed,
    OneByOne,
}

type Vector<T> = Buffer<T>;
/// A buffer of one element.
type Scalar<T> = Buffer<T>;

struct State<T: Real> {
    kernels: Kernels<T>,
    starts: Buffer<u32>,
    columns: Buffer<u32>,
    values: Vector<T>,
    inverse_diagonal: Vector<T>,
    /// The solution, the residual, the preconditioned residual, the direction, and A times that.
    x: Vector<T>,
    r: Vector<T>,
    z: Vector<T>,
    p: Vector<T>,
    q: Vector<T>,
    /// One partial sum for each group, and as many ones: their dot product is the whole sum.
    sums: Vector<T>,
    ones: Vector<T>,
    /// Dot products of the vectors.
    rz: Scalar<T>,
    next_rz: Scalar<T>,
    pq: Scalar<T>,
    rr: Scalar<T>,
}

impl<T: Real> State<T> {
    fn dot(&self, to: &mut impl Commands, [a, b]: [&Vector<T>; 2], result: &Scalar<T>) {
        let grid = |groups| Grid::new(groups * GROUP).group(GROUP);
        let (sums, groups) = (&self.sums, self.sums.len());
        to.launch(
            &self.kernels.partial_dot,
            grid(groups),
            (a.len() as u32, a, b, sums),
        );
        to.launch(
            &self.kernels.partial_dot,
            grid(1),
            (groups as u32, sums, &self.ones, result),
        );
    }

    /// A failure surfaces in the next read that depends on it.
    fn iterate(&self, to: &mut impl Commands) {
        let Self {
            x,
            r,
            z,
            p,
            q,
            rz,
            next_rz,
            pq,
            ..
        } = self;
        let n = x.len();
        to.launch(
            &self.kernels.multiply,
            n,
            (&self.starts, &self.columns, &self.values, p, q),
        );
        self.dot(to, [p, q], pq);
        to.launch(
            &self.kernels.advance,
            n,
            (rz, pq, p, q, &self.inverse_diagonal, x, r, z),
        );
        self.dot(to, [r, z], next_rz);
        to.launch(&self.kernels.turn, n, (next_rz, rz, z, p));
        to.copy(next_rz, rz);
    }

    /// The iterations up to the next look, and the square of the residual's norm.
    fn stride(&self, to: &mut impl Commands) {
        (0..STRIDE).for_each(|_| self.iterate(to));
        self.dot(to, [&self.r, &self.r], &self.rr);
    }
}

pub struct Solver<T: Real> {
    queue: Queue,
    state: State<T>,
    stride: CommandBuffer,
    /// The power of two that both sides of the system are multiplied by, to keep them within the
    /// range of `T`. It changes neither the solution nor any rounding.
    scale: f64,
    inverse_diagonal: Vec<f64>,
    iterations: usize,
}

impl<T: Real> Solver<T> {
    pub async fn new(device: &Device, matrix: &Matrix) -> Result<Self> {
        let queue = device.queue()?;
        let module = device.checked_module(T::SPIRV).await?;
        let (n, groups) = (matrix.rows(), matrix.rows().div_ceil(16 * GROUP).min(1024));
        let largest = matrix.diagonal.iter().copied().fold(0.0, f64::max);
        let scale = (-largest.log2().round()).clamp(-1000.0, 1000.0).exp2();
        let inverse_diagonal: Vec<_> = matrix.diagonal.iter().map(|value| value.recip()).collect();
        let state = State {
            kernels: T::bind(&module)?,
            starts: device.upload(matrix.starts.clone()).await?,
            columns: device.upload(matrix.columns.clone()).await?,
            values: device.upload(scaled(&matrix.values, scale)).await?,
            inverse_diagonal: (device.upload(scaled(&inverse_diagonal, scale.recip()))).await?,
            x: device.alloc(n).await?,
            r: device.alloc(n).await?,
            z: device.alloc(n).await?,
            p: device.alloc(n).await?,
            q: device.alloc(n).await?,
            sums: device.alloc(groups).await?,
            ones: device.upload(vec![T::rounded(1.0); groups]).await?,
            rz: device.alloc(1).await?,
            next_rz: device.alloc(1).await?,
            pq: device.alloc(1).await?,
            rr: device.alloc(1).await?,
        };
        let mut recorder = device.record();
        state.stride(&mut recorder);
        let stride = recorder.await?;
        Ok(Self {
            queue,
            state,
            stride,
            scale,
            inverse_diagonal,
            iterations: 0,
        })
    }

    /// Starts again from x = 0.
    pub async fn restart(&mut self, b: &[f64]) -> Result<()> {
        let (queue, s) = (&self.queue, &self.state);
        let z: Vec<_> = b
            .iter()
            .zip(&self.inverse_diagonal)
            .map(|(b, inverse)| b * inverse)
            .collect();
        queue.fill(&s.x, T::zeroed()).detach();
        queue.write(&s.r, scaled(b, self.scale)).detach();
        queue.write(&s.z, scaled(&z, 1.0)).detach();
        queue.copy(&s.z, &s.p).detach();
        s.dot(&mut &self.queue, [&s.r, &s.z], &s.rz);
        self.iterations = 0;
        Ok(queue.finish().await?)
    }

    /// Iterates until the residual's norm is at most `goal`. It can be dropped at any time.
    pub async fn converge(&mut self, mode: Mode, goal: f64) -> Result<()> {
        let (queue, s) = (&self.queue, &self.state);
        let goal = (goal * self.scale).max(T::SMALLEST_NORM);
        loop {
            match mode {
                Mode::Replayed => queue.replay(&self.stride).detach(),
                Mode::OneByOne => s.stride(&mut &self.queue),
            }
            self.iterations += STRIDE;
            let (rr, pq) = tokio::try_join!(queue.read(&s.rr), queue.read(&s.pq))?;
            let (rr, pq): (f64, f64) = (rr[0].into(), pq[0].into());
            if rr.sqrt() <= goal {
                return Ok(());
            }
            ensure!(rr.is_finite(), "the iteration overflowed");
            ensure!(pq > 0.0, "the matrix is not positive definite");
        }
    }

    pub fn iterations(&self) -> usize {
        self.iterations
    }

    /// The solution after all the iterations that were enqueued.
    pub async fn solution(&self) -> Result<Vec<f64>> {
        let x = self.queue.read(&self.state.x).await?;
        Ok(x.into_iter().map(T::into).collect())
    }
}

fn scaled<T: Real>(values: &[f64], factor: f64) -> Vec<T> {
    values
        .iter()
        .map(|value| T::rounded(value * factor))
        .collect()
}
