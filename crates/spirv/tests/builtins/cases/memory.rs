//! What moves data: `vload` and `vstore` in all their forms, shuffles, and asynchronous copies.

use super::case::GROUP;
use super::number::{
    Class, DOUBLE, FLOAT, HALF, Number, ROUNDINGS, Rounding, Scalar, Type, scalars,
};
use super::{Case, Catalog, Expected, ITEMS, VECTOR_WIDTHS, conversions};

pub(super) fn add(catalog: &mut Catalog) {
    for scalar in scalars() {
        for vector in VECTOR_WIDTHS.map(|width| scalar.times(width)) {
            let function = format!("vload{}", vector.width);
            add_load(catalog, &function, vector, Stored::packed(scalar, vector));
            let function = format!("vstore{}", vector.width);
            add_store(
                catalog,
                &function,
                vector,
                Stored::packed(scalar, vector),
                None,
            );
        }
        add_shuffles(catalog, scalar);
        for width in catalog.widths() {
            add_copies(catalog, scalar.times(width));
        }
    }
    for width in [1].into_iter().chain(VECTOR_WIDTHS) {
        let (floats, n) = (FLOAT.times(width), FLOAT.times(width).suffix());
        let aligned = (width > 1).then_some(("a", Stored::aligned(HALF, floats)));
        for (form, stored) in [("", Stored::packed(HALF, floats))]
            .into_iter()
            .chain(aligned)
        {
            add_load(catalog, &format!("vload{form}_half{n}"), floats, stored);
            for (suffix, rounding) in ROUNDINGS {
                let rounding = rounding.or(Some(Rounding::NearestEven));
                let function = format!("vstore{form}_half{n}{suffix}");
                add_store(catalog, &function, floats, stored, rounding);
                add_store(catalog, &function, DOUBLE.times(width), stored, rounding);
            }
        }
    }
}

/// How vectors lie in an array of scalars.
#[derive(Clone, Copy)]
struct Stored {
    scalar: Scalar,
    /// Where the first begins.
    start: usize,
    /// The scalars from one to the next.
    stride: usize,
}

impl Stored {
    /// Without gaps, and aligned only as their scalars are.
    fn packed(scalar: Scalar, vector: Type) -> Self {
        Self {
            scalar,
            start: 1,
            stride: vector.width,
        }
    }

    fn aligned(scalar: Scalar, vector: Type) -> Self {
        Self {
            scalar,
            start: 0,
            stride: vector.stride(),
        }
    }

    /// Declares `part`, the work-item's own array for two vectors, in local or private memory.
    fn part(self, space: &str) -> String {
        let (scalar, len) = (self.scalar, self.start + 2 * self.stride);
        let aligned = "__attribute__((aligned(32)))";
        match space {
            "local" => format!(
                "local {scalar} all[{GROUP}][{len}] {aligned}; local {scalar} *part = all[own];"
            ),
            _ => format!("{scalar} part[{len}] {aligned};"),
        }
    }
}

fn add_load(catalog: &mut Catalog, function: &str, vector: Type, stored: Stored) {
    let Stored {
        scalar,
        start,
        stride,
    } = stored;
    let mut input = catalog.input_with(scalar.times(1), start + ITEMS * stride, &scalar.edges());
    let body = match catalog.choose(&["global", "constant", "local", "private"]) {
        space @ ("global" | "constant") => {
            input.space = space;
            format!("r[i] = {function}(i, a + {start});")
        }
        space => format!(
            "{} for (int k = 0; k < {}; k++) part[{start} + {stride} + k] = a[{start} + i * {stride} + k]; \
             r[i] = {function}(1, part + {start});",
            stored.part(space),
            vector.width,
        ),
    };
    let expected = (0..ITEMS * vector.stride()).map(|index| {
        match (index / vector.stride(), index % vector.stride()) {
            (item, lane) if lane < vector.width => {
                input.numbers[start + item * stride + lane].into()
            }
            _ => Expected::Anything,
        }
    });
    catalog.cases.push(Case {
        body,
        expected: expected.collect(),
        inputs: vec![input],
        result: vector,
    });
}

/// `rounding` is for a store that converts to halves.
fn add_store(
    catalog: &mut Catalog,
    function: &str,
    vector: Type,
    stored: Stored,
    rounding: Option<Rounding>,
) {
    let Stored {
        scalar,
        start,
        stride,
    } = stored;
    let edges = match rounding {
        Some(_) => conversions::edges(vector.scalar, scalar),
        None => scalar.edges(),
    };
    let input = catalog.input_with(vector, ITEMS, &edges);
    let body = match catalog.choose(&["global", "global", "local", "private"]) {
        "global" => format!("{function}(a[i], i, r + {start});"),
        space => format!(
            "{} {function}(a[i], 1, part + {start}); \
             for (int k = 0; k < {}; k++) r[{start} + i * {stride} + k] = part[{start} + {stride} + k];",
            stored.part(space),
            vector.width,
        ),
    };
    let mut expected = vec![Expected::Untouched; start + ITEMS * stride + 1];
    for item in 0..ITEMS {
        // An aligned vector of three has room for a fourth scalar, which a store may change.
        expected[start + item * stride..][..stride].fill(Expected::Anything);
        for (lane, &number) in input.at(item).iter().enumerate() {
            let rounded = rounding.map(|rounding| Number::Float(scalar.round(number, rounding)));
            expected[start + item * stride + lane] = rounded.unwrap_or(number).into();
        }
    }
    catalog.cases.push(Case {
        body,
        expected,
        inputs: vec![input],
        result: scalar.times(1),
    });
}

fn add_shuffles(catalog: &mut Catalog, scalar: Scalar) {
    const WIDTHS: [usize; 4] = [2, 4, 8, 16];
    for (function, sources) in [("shuffle", 1), ("shuffle2", 2)] {
        for width in WIDTHS {
            let result = scalar.times(catalog.choose(&WIDTHS));
            let mask = scalar.with_class(Class::Unsigned).times(result.width);
            let elements = std::iter::repeat_n(scalar.times(width), sources).chain([mask]);
            let inputs = elements.map(|element| catalog.input(element)).collect();
            catalog.call(function, inputs, result, |x| {
                // Only as many bits of the mask count as it takes to name a component.
                let all = x[..sources].concat();
                let pick = |index: &Number| all[index.integer() as usize % all.len()].into();
                x[sources].iter().map(pick).collect()
            });
        }
    }
}

/// Each copy passes a group's elements through local memory, where they are reversed.
fn add_copies(catalog: &mut Catalog, element: Type) {
    let (from, to) = ("a + (i - own)", "r + (i - own)");
    for (function, step) in [
        ("async_work_group_copy", 1),
        ("async_work_group_strided_copy", 3),
    ] {
        let stride = if step == 1 {
            String::new()
        } else {
            format!("{step}, ")
        };
        let body = format!(
            "local {element} in[{GROUP}], out[{GROUP}]; prefetch(a, {GROUP}); \
             event_t read = {function}(in, {from} * {step}, {GROUP}, {stride}0); \
             wait_group_events(1, &read); \
             out[own] = in[{GROUP} - 1 - own]; barrier(CLK_LOCAL_MEM_FENCE); \
             event_t written = {function}({to} * {step}, out, {GROUP}, {stride}0); \
             wait_group_events(1, &written);"
        );
        let input = catalog.input_with(element, ITEMS * step, &element.scalar.edges());
        let mut expected = vec![Expected::Untouched; input.numbers.len()];
        for item in 0..ITEMS {
            let mirror = item / GROUP * GROUP + GROUP - 1 - item % GROUP;
            let target = &mut expected[item * step * element.stride()..][..element.stride()];
            target.fill(Expected::Anything);
            for (scalar, number) in target.iter_mut().zip(input.at(mirror * step)) {
                *scalar = (*number).into();
            }
        }
        catalog.cases.push(Case {
            body,
            expected,
            inputs: vec![input],
            result: element,
        });
    }
}
