//! Calls that are refused, and change nothing.

use async_ze::ErrorKind::{InvalidArgument, Unsupported};
use async_ze::Parameter;
use async_ze::testing::Personality;
use async_ze_algorithms::*;

use crate::cases::{Case, assert_error, imitation, wait};

macro_rules! refused {
    ($case:expr, $($words:literal: $function:ident($($argument:expr),*);)*) => {$(
        assert_error(submit!($case, |c| $function(c, $($argument),*)), InvalidArgument, $words);
    )*};
}

#[test]
fn a_wrong_length_or_an_overlap_is_named_and_changes_nothing() {
    for case in Case::plain(0) {
        let all = case.output::<u64>(64);
        let part = |start, len| all.slice(start..start + len).unwrap();
        let ([a, b, c, d], short, one) = (
            [0, 8, 16, 24].map(|start| part(start, 8)),
            part(32, 7),
            part(40, 1),
        );
        let (shifted, counted) = (part(1, 8), |items| Counted::new(items, &one));
        let (sum, up, positive) = (Op::Sum, Order::Ascending, Condition::greater(&a, 0));
        refused! { case,
            "`output` has 7 elements, and must have 1": reduce(sum, &a, &short);
            "`output` has 7 elements, and must have 1": argmax(&a, &short);
            "`count` has 7 elements": reduce(sum, &Counted::new(&a, &short), &one);
            "`output` has 7 elements, and `input` has 8": inclusive_scan(sum, &a, &short);
            "`output` overlaps `input`": exclusive_scan(sum, &a, &shifted);
            "`offsets` has 8 elements, and must have 9": reduce_segments(sum, &a, &b, &c);
            "`output` overlaps `offsets`": argmin_segments(&a, &b, &part(8, 7));
            "`output` overlaps `input`": argmax_segments(&a, &b, &part(0, 7));
            "`output` has 7 elements, and `input` has 8": select(&positive, &a, &counted(&short));
            "the condition has 7 elements": select(&Condition::less(&short, 1), &a, &counted(&b));
            "`output` overlaps `input`": select(&positive, &a, &counted(&a));
            "`count` has 7 elements": unique(&a, &Counted::new(&b, &short));
            "`count` overlaps `input`": unique(&a, &Counted::new(&b, &part(7, 1)));
            "`count` overlaps `output`": unique(&a, &Counted::new(&b, &part(8, 1)));
            "`values` has 7 elements, and `keys` has 8": sort_pairs(up, &a, &short);
            "`values` overlaps `keys`": sort_pairs(up, &a, &a);
            "`best` has 8 elements, and `input` only 7": top_k(up, &short, &a, &b);
            "`indices` has 7 elements, and `best` has 8": top_k(up, &a, &b, &short);
            "`values` has 7 elements, and `keys` has 8": reduce_by_key(sum, &a, &short, &counted(&c), &d);
            "`results` has 7 elements": reduce_by_key(sum, &a, &b, &counted(&c), &short);
            "`results` overlaps `values`": reduce_by_key(sum, &a, &b, &counted(&c), &b);
            "`unique_keys` overlaps `values`": reduce_by_key(sum, &a, &b, &counted(&b), &d);
            "`output` has 7 elements, and `indices` has 8": gather(&a, &b, &short);
            "`output` overlaps `input`": gather(&a, &b, &b);
            "`input` has 7 elements, and `indices` has 8": scatter(&a, &short, &b);
            "`output` overlaps `indices`": scatter(&a, &b, &shifted.slice(..2).unwrap());
            "`bins` overlaps `indices`": histogram(&a, &shifted);
        }
        case.expect(&all, &[]);
    }
}

#[test]
fn matrices_that_do_not_fit_are_refused() {
    for case in Case::plain(0) {
        let buffers = [(); 3].map(|()| case.output::<f32>(12));
        let [a, b, c] = [0, 1, 2].map(|at| Matrix::new(&buffers[at], 2, 2).batch(3));
        let (long, huge) = (Matrix::new(&buffers[0], 2, 2), usize::MAX);
        refused! { case,
            "`a` is 3 × 4 and `b` is 2 × 2": matmul(&Matrix::new(&buffers[0], 4, 3).transposed(), &b, &c);
            "`b` is a batch of 2, and `c` one of 3": matmul(&a, &b.clone().batch(2), &c);
            "`a` spans 4 elements, and its buffer has 12": matmul(&long, &b, &c);
            "`b` spans 14 elements": matmul(&a, &b.clone().batch_stride(5), &c);
            "`c` spans": matmul(&a, &b, &c.clone().row_stride(huge).batch_stride(huge));
            "a row stride of only 1": matmul(&a.clone().row_stride(1), &b, &c);
            "the matrices of `c` overlap": matmul(&a, &b, &c.clone().batch_stride(3));
            "`c` overlaps `b`": matmul(&a, &b, &b);
        }
        case.expect(&buffers[2], &[]);
    }
}

#[test]
fn a_refusal_that_is_not_awaited_reaches_the_reader_of_the_output() {
    let case = Case::plain(0).next().unwrap();
    let (input, output) = (case.output::<u32>(3), case.output(2));
    inclusive_scan(&mut &case.queue, Op::Sum, &*input, &output).detach();
    assert_error(
        case.queue.read(&output).wait(),
        InvalidArgument,
        "inclusive_scan",
    );
    inclusive_scan(
        &mut &case.queue,
        Op::Sum,
        &input.slice(..2).unwrap(),
        &output,
    )
    .detach();
    case.expect(&output, &[111, 222]);
}

#[test]
fn without_doubles_only_their_sums_are_refused() {
    for case in Case::on(&imitation(Personality::Arc), 3) {
        let (doubles, one, moved) = (
            case.upload(&[2.5, -1.0, 7.0]),
            case.output::<f64>(1),
            case.output(3),
        );
        let result = submit!(case, |c| reduce(c, Op::Sum, &*doubles, &one));
        assert_error(result, Unsupported, "a sum of `f64` needs double precision");
        submit!(case, |c| reduce(c, Op::Max, &*doubles, &one)).unwrap();
        case.expect(&one, &[7.0]);

        submit!(case, |c| sort(c, Order::Ascending, &*doubles)).unwrap();
        let (positive, kept) = (
            Condition::greater(&doubles, 0.0),
            Counted::new(&moved, &case.output(1)),
        );
        submit!(case, |c| select(c, &positive, &*doubles, &kept)).unwrap();
        case.expect(&moved, &[2.5, 7.0]);
        let indices = case.upload(&[2_u32, 0, 1]);
        submit!(case, |c| gather(c, &*indices, &doubles, &moved)).unwrap();
        case.expect(&moved, &[7.0, -1.0, 2.5]);
    }
}

#[test]
fn a_parameter_can_be_set_to_any_buffer_but_one_that_overlaps() {
    for case in Case::plain(0).filter(|case| case.is_recorded) {
        let (keys, other, values) = (
            case.upload(&[1_u32, 2]),
            case.upload(&[9, 8]),
            case.upload(&[5, 6]),
        );
        let (parameter, mut recorder) = (Parameter::buffer(&keys), case.queue.device().record());
        sort_pairs(&mut recorder, Order::Ascending, &*parameter, &values);
        let recorded = wait(recorder).unwrap();
        let replay = |keys| case.queue.replay(&recorded.set(&parameter, keys)).wait();
        assert_error(replay(&values), InvalidArgument, "`values` overlaps `keys`");
        replay(&other).unwrap();
        case.expect(&other, &[8, 9]);
        case.expect(&values, &[6, 5]);
    }
}
