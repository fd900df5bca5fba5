//! The atomic functions of OpenCL C 1.x and of C11, in global and in local memory.

use super::case::GROUP;
use super::number::{DOUBLE, FLOAT, Number, Scalar, UINT, integers};
use super::{Case, Catalog, Expected, ITEMS};

/// The new value, from the old one and the operand.
type Update = fn(i128, i128) -> i128;

/// The updates whose result does not depend on the order of the work-items.
const UPDATES: [(&str, Update); 7] = [
    ("add", |old, x| old + x),
    ("sub", |old, x| old - x),
    ("and", |old, x| old & x),
    ("or", |old, x| old | x),
    ("xor", |old, x| old ^ x),
    ("min", i128::min),
    ("max", i128::max),
];

const RELAXED: &str = "memory_order_relaxed, memory_scope_work_group";

pub(super) fn add(catalog: &mut Catalog) {
    for scalar in integers().filter(|scalar| scalar.bits >= 32) {
        let old = if scalar.bits == 32 { "atomic" } else { "atom" };
        let steps: [(_, Update); 2] = [("inc", |old, _| old + 1), ("dec", |old, _| old - 1)];
        let mut calls: Vec<_> = steps
            .map(|(name, update)| (format!("{old}_{name}(plain)"), update))
            .into();
        for (name, update) in UPDATES {
            calls.push((format!("{old}_{name}(plain, b[i])"), update));
            calls.push((
                format!("atomic_fetch_{name}_explicit(object, b[i], {RELAXED})"),
                update,
            ));
            add_contended(
                catalog,
                scalar,
                &format!("atomic_fetch_{name}(object, b[i])"),
                update,
            );
        }
        for (call, update) in calls {
            add_own(catalog, scalar, &format!("old = {call};"), |x| {
                Number::Integer(scalar.wrap(update(x[0].integer(), x[1].integer())))
            });
        }
        add_own(
            catalog,
            scalar,
            &format!("old = {old}_xchg(plain, b[i]);"),
            |x| x[1],
        );
        for statements in [
            format!("old = {old}_cmpxchg(plain, c[i], b[i]);"),
            "old = c[i]; atomic_compare_exchange_strong(object, &old, b[i]);".into(),
            "do old = c[i]; while (!atomic_compare_exchange_weak(object, &old, b[i]) && old == c[i]);".into(),
        ] {
            add_own(catalog, scalar, &statements, |x| x[usize::from(x[0] == x[2])]);
        }
        add_exchanges(catalog, scalar);
    }
    add_own(catalog, FLOAT, "old = atomic_xchg(plain, b[i]);", |x| x[1]);
    add_exchanges(catalog, FLOAT);
    add_exchanges(catalog, DOUBLE);

    let flags = "atomic_flag_clear(FLAG); bool first = atomic_flag_test_and_set(FLAG); \
        old = a[i] + first + !atomic_flag_test_and_set(FLAG); *plain = b[i];";
    add_own(
        catalog,
        UINT,
        &flags.replace("FLAG", "(volatile atomic_flag *)plain"),
        |x| x[1],
    );
}

fn add_exchanges(catalog: &mut Catalog, scalar: Scalar) {
    for statements in [
        "old = atomic_exchange(object, b[i]);".into(),
        "old = atomic_load(object); atomic_store(object, b[i]);".into(),
        format!("old = atomic_load_explicit(object, {RELAXED}); atomic_init(object, b[i]);"),
    ] {
        add_own(catalog, scalar, &statements, |x| x[1]);
    }
}

/// Declares `plain` and `object`, which point to `place` as a number and as an atomic one.
fn pointers(scalar: Scalar, space: &str, place: &str) -> String {
    format!(
        "volatile {space} {scalar} *plain = {place}; \
         volatile {space} atomic_{scalar} *object = (volatile {space} atomic_{scalar} *)plain;"
    )
}

/// Each work-item has a variable of its own that holds `a[i]`. The statements change it to what
/// `new` makes of the three inputs, and leave its earlier value in `old`.
fn add_own(
    catalog: &mut Catalog,
    scalar: Scalar,
    statements: &str,
    new: impl Fn([Number; 3]) -> Number,
) {
    let local = format!(
        "local {scalar} all[{GROUP}]; {}",
        pointers(scalar, "local", "all + own")
    );
    for declarations in [pointers(scalar, "global", "r + 2 * i"), local] {
        let mut inputs = [(); 3].map(|()| catalog.input(scalar.times(1)));
        // Half of the comparisons succeed.
        for item in (0..ITEMS).step_by(2) {
            inputs[2].numbers[item] = inputs[0].numbers[item];
        }
        let of_item = |item| {
            let operands = inputs.each_ref().map(|input| input.numbers[item]);
            [new(operands).into(), operands[0].into()]
        };
        catalog.cases.push(Case {
            body: format!(
                "{declarations} {scalar} old; *plain = a[i]; {statements} \
                 r[2 * i] = *plain; r[2 * i + 1] = old;"
            ),
            expected: (0..ITEMS).flat_map(of_item).collect(),
            inputs: inputs.into(),
            result: scalar.times(1),
        });
    }
}

/// All work-items of a group update one variable.
fn add_contended(catalog: &mut Catalog, scalar: Scalar, call: &str, update: Update) {
    let inputs = [(); 2].map(|()| catalog.input(scalar.times(1)));
    let of_group = |group: usize| -> Expected {
        let operands = inputs[1].numbers[group * GROUP..][..GROUP].iter();
        let first = inputs[0].numbers[group * GROUP].integer();
        (operands.fold(first, |old, x| scalar.wrap(update(old, x.integer())))).into()
    };
    catalog.cases.push(Case {
        body: format!(
            "{} if (own == 0) *plain = a[i]; barrier(CLK_GLOBAL_MEM_FENCE); {call};",
            pointers(scalar, "global", "r + get_group_id(0)")
        ),
        expected: (0..ITEMS / GROUP).map(of_group).collect(),
        inputs: inputs.into(),
        result: scalar.times(1),
    });
}
