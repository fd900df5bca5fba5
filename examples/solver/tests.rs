//! Runs the solver on files as people have them.

use std::future::{pending, ready};

use async_ze::testing::{self, Personality, TestDriver};

use super::*;

const BANNER: &str = "%%MatrixMarket matrix coordinate real symmetric";

async fn solve(arguments: &[&str], interrupt: impl Future<Output = ()>) -> Result<Vec<Vec<f64>>> {
    async_ze::testing::enforce_strict();
    run(
        Options::try_parse_from([&["solver"], arguments].concat())?,
        Device::best,
        interrupt,
        &mut Vec::new(),
    )
    .await
}

async fn solve_file(content: impl AsRef<[u8]>) -> Result<Vec<Vec<f64>>> {
    let file = tempfile::NamedTempFile::new()?;
    std::fs::write(&file, content)?;
    solve(&[file.path().to_str().unwrap()], pending()).await
}

#[track_caller]
fn assert_all_ones(solutions: &[Vec<f64>], rows: usize) {
    assert_eq!(solutions.concat().len(), 2 * rows);
    let has_doubles = Device::best().unwrap().info().supports(Feature::Double);
    let error = if has_doubles { 1e-6 } else { 1e-3 };
    assert!(
        solutions.concat().iter().all(|x| (x - 1.0).abs() < error),
        "{solutions:?}"
    );
}

#[tokio::test]
async fn replayed_or_not_it_finds_the_same_solution() {
    for side in [1, 47] {
        let solutions = solve(&["--side", &side.to_string()], pending())
            .await
            .unwrap();
        assert_all_ones(&solutions, side * side);
        assert_eq!(solutions[0], solutions[1]);
    }
}

#[tokio::test]
async fn files_are_read_however_they_were_saved() {
    let plain = format!("{BANNER}\n% a comment\n3 3 4\n1 1 4\n2 1 -1\n2 2 5\n3 3 2\n");
    let general = "%%matrixmarket  MATRIX coordinate integer general\n\n 3\t3 5\n1 1 4\n2 1 -1\n% late\n1 2 -1\n2 2 +5\n3 3 2";
    let latin = [
        BANNER.as_bytes(),
        b"\n% Andr\xe9",
        &plain.as_bytes()[BANNER.len()..],
    ]
    .concat();
    let windows = format!("\u{feff}{}\r\n", plain.replace('\n', "\r\n"));
    for content in [
        plain.as_bytes(),
        general.as_bytes(),
        &latin,
        windows.as_bytes(),
    ] {
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, content).unwrap();
        assert_eq!(
            Matrix::read(file.path())
                .unwrap()
                .times(&[1.0, 10.0, 100.0]),
            [-6.0, 49.0, 200.0]
        );
    }
    assert_all_ones(&solve_file(plain).await.unwrap(), 3);
}

/// The matrix with these entries, of two rows, times (1, 10).
fn product(entries: &[&str]) -> Result<Vec<f64>> {
    let file = tempfile::NamedTempFile::new()?;
    let (count, entries) = (entries.len(), entries.join("\n"));
    std::fs::write(&file, format!("{BANNER}\n2 2 {count}\n{entries}"))?;
    Ok(Matrix::read(file.path())?.times(&[1.0, 10.0]))
}

#[test]
fn fortrans_exponents_are_read() {
    let entries = ["1 1 4.0D+00", "2 1 -.1d1", "2 2 50.D-01"];
    assert_eq!(product(&entries).unwrap(), [-6.0, 49.0]);
    let error = product(&["1 1 4.0D", "2 2 1"]).unwrap_err().to_string();
    assert!(error.contains("\"1 1 4.0D\" is not an entry"), "{error}");
}

#[test]
fn a_symmetric_file_may_list_either_triangle_or_both() {
    for others in [
        &["2 1 -1"][..],
        &["1 2 -1"],
        &["2 1 -1", "1 2 -1"],
        &["2 1 -0.5", "2 1 -0.5"],
    ] {
        let entries = [&["1 1 4", "2 2 5"], others].concat();
        assert_eq!(product(&entries).unwrap(), [-6.0, 49.0], "{others:?}");
    }
    let error = product(&["1 1 4", "2 2 5", "2 1 -1", "1 2 -2"]).unwrap_err();
    let reason = "not symmetric: (1, 2) is -2 and (2, 1) is -1";
    assert!(error.to_string().contains(reason), "{error}");
}

#[tokio::test]
async fn a_file_that_will_not_do_is_refused_with_the_reason() {
    let symmetric = |rest: &str| format!("{BANNER}\n{rest}");
    for (content, reason) in [
        (String::new(), "not a Matrix Market file"),
        (
            format!("\x1b[1m{BANNER}"),
            "it starts with \"\\u{1b}[1m%%Matrix",
        ),
        (symmetric("% nothing more"), "ends before"),
        (
            BANNER.replace("real", "pattern"),
            "holds a `matrix coordinate pattern symmetric`",
        ),
        (symmetric("2 2"), "is not a size"),
        (symmetric("2 3 0"), "it is 2 x 3"),
        (
            symmetric("2 2 99999999999999\n1 1 1"),
            "announces 99999999999999 entries and has 1",
        ),
        (
            symmetric("99999999999999 99999999999999 1\n1 1 1"),
            "singular",
        ),
        (
            symmetric("2 2 2\n1 1 1\n3 2 1"),
            "\"3 2 1\" is not an entry",
        ),
        (
            symmetric("2 2 2\n1 1 1\n2 18446744073709551615 1"),
            "is not an entry",
        ),
        (
            symmetric("2 2 2\n0 1 1\n2 2 1"),
            "\"0 1 1\" is not an entry",
        ),
        (
            symmetric("2 2 2\n1 1 1,5\n2 2 1"),
            "\"1 1 1,5\" is not an entry",
        ),
        (
            symmetric("2 2 2\n1 1 nan\n2 2 1"),
            "\"1 1 nan\" is not an entry",
        ),
        (symmetric("2 2 2\n1 1 1\n2 1 1"), "(2, 2) is 0"),
        (
            symmetric("2 2 3\n1 1 1\n2 2 1\n2 1 -1"),
            "each row sums to zero",
        ),
        (
            symmetric("2 2 3\n1 1 1\n2 2 1\n2 1 3").replace("symmetric", "general"),
            "not symmetric: (2, 1) is 3",
        ),
    ] {
        let error = format!("{:#}", solve_file(&content).await.unwrap_err());
        assert!(error.contains(reason), "{content}: {error}");
    }
}

#[tokio::test]
async fn a_solve_that_is_cut_short_says_why() {
    let endless = ["--tolerance", "1e-100"];
    let error = solve(&endless, ready(())).await.unwrap_err();
    assert!(error.to_string().contains("interrupted"), "{error}");
    let error = solve(&[&endless[..], &["--deadline", "1e-9"]].concat(), pending())
        .await
        .unwrap_err();
    assert!(error.to_string().contains("deadline"), "{error}");
}

#[tokio::test]
async fn convergence_is_judged_by_the_true_residual() {
    let error = solve(&["--side", "20", "--tolerance", "1e-30"], pending())
        .await
        .unwrap_err();
    assert!(error.to_string().contains("rounding"), "{error}");
}

/// The solutions and the report on an imitation of one of Intel's GPUs.
async fn solve_on(personality: Personality, arguments: &[&str]) -> (Result<Vec<Vec<f64>>>, String) {
    let driver = TestDriver::builder()
        .personality(personality)
        .build()
        .unwrap();
    let device = || Ok(testing::platform(&driver)?.devices()?.remove(0));
    let (options, mut report) = (
        Options::parse_from([&["solver"], arguments].concat()),
        Vec::new(),
    );
    let solutions = run(options, device, pending(), &mut report).await;
    (solutions, String::from_utf8(report).unwrap())
}

fn largest_error(solutions: &[Vec<f64>]) -> f64 {
    solutions
        .concat()
        .iter()
        .fold(0.0, |largest, x| largest.max((x - 1.0).abs()))
}

#[tokio::test]
async fn without_doubles_it_solves_in_single_precision_and_says_so() {
    for (personality, is_single, errors) in [
        (Personality::Arc, true, 1e-8..1e-3),
        (Personality::Battlemage, false, 0.0..1e-6),
    ] {
        let (solutions, report) = solve_on(personality, &["--side", "47"]).await;
        let error = largest_error(&solutions.unwrap());
        assert!(errors.contains(&error), "{error}");
        assert_eq!(
            report.contains("single precision, to a residual of 1e-5"),
            is_single,
            "{report}"
        );
    }
    for tolerance in ["1e-9", "1e-30"] {
        let (solutions, _) = solve_on(
            Personality::Arc,
            &["--side", "20", "--tolerance", tolerance],
        )
        .await;
        let error = solutions.unwrap_err();
        assert!(error.to_string().contains("rounding"), "{error}");
    }
}

#[tokio::test]
async fn single_precision_takes_entries_beyond_the_range_of_a_float() {
    for unit in ["e60", "e-60"] {
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(
            &file,
            format!("{BANNER}\n2 2 3\n1 1 4{unit}\n2 1 -1{unit}\n2 2 5{unit}\n"),
        )
        .unwrap();
        let (solutions, _) = solve_on(Personality::Arc, &[file.path().to_str().unwrap()]).await;
        assert!(largest_error(&solutions.unwrap()) < 1e-5);
    }
}

#[cfg(unix)]
#[test]
fn with_a_closed_pipe_the_exit_status_still_tells_the_outcome() {
    child::with_closed_pipes(|| {
        let status = |argument| execute(Options::parse_from(["solver", argument]));
        assert_eq!(status("--side=3"), ExitCode::SUCCESS);
        assert_eq!(status("missing.mtx"), ExitCode::FAILURE);
    });
}
