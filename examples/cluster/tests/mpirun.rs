//! Runs the program under Open MPI, on this machine.

use std::process::Command;

/// Starts a rank for each list of `env`'s assignments and the program's arguments. Returns what they
/// wrote to standard error if they fail.
fn mpirun(ranks: &[(&[&str], &[&str])]) -> Result<(), String> {
    let mut command = Command::new("mpirun");
    command.args([
        "--allow-run-as-root",
        "--oversubscribe",
        "--bind-to",
        "none",
        "--timeout",
        "60",
    ]);
    // Shared memory only.
    command.args(["--mca", "pml", "ob1", "--mca", "btl", "self,vader"]);
    for (rank, (variables, arguments)) in ranks.iter().enumerate() {
        command
            .args((rank > 0).then_some(":"))
            .args(["-n", "1", "env"]);
        command
            .args(*variables)
            .arg(env!("CARGO_BIN_EXE_cluster"))
            .args(*arguments);
    }
    let output = command.output().expect("mpirun is installed");
    let said = String::from_utf8_lossy(&output.stderr);
    match output.status.code() {
        Some(0) => Ok(()),
        Some(1) => Err(said.into_owned()),
        _ => panic!("it hung or crashed, with {}: {said}", output.status),
    }
}

/// The whole plate in one loop.
fn expected(rows: usize, columns: usize, steps: usize) -> Vec<f32> {
    let cells = || (0..rows).flat_map(|y| (0..columns).map(move |x| (y, x)));
    let start = cells().map(|(y, x)| (20 + (7 * y + 3 * x) % 61) as f32);
    (0..steps).fold(start.collect(), |now: Vec<f32>, _| {
        let at = |y, x| now[y * columns + x];
        let next = cells().map(|(y, x)| {
            let above = if y > 0 { at(y - 1, x) } else { 100.0 };
            let below = if y + 1 < rows { at(y + 1, x) } else { 20.0 };
            let (left, right) = (at(y, x.saturating_sub(1)), at(y, (x + 1).min(columns - 1)));
            (above + left + at(y, x) + right + below) * 0.2
        });
        next.collect()
    })
}

#[test]
#[ignore = "needs Open MPI's mpirun"]
fn any_number_of_ranks_gives_the_plate_of_a_plain_loop() {
    // Rows of 5,003 cells are too long for MPI to send before they are received. The last case has
    // strips of one row and of two.
    for (ranks, rows, columns) in [(1, 23, 37), (2, 23, 37), (3, 23, 5003), (3, 4, 1)] {
        let out = tempfile::NamedTempFile::new().unwrap();
        let size = format!("--rows {rows} --columns {columns} --steps 9 --out");
        let arguments: Vec<_> = size.split(' ').chain(out.path().to_str()).collect();
        mpirun(&vec![(&[][..], &arguments[..]); ranks]).unwrap();
        assert!(
            std::fs::read(&out).unwrap()
                == bytemuck::cast_slice::<_, u8>(&expected(rows, columns, 9)),
            "{ranks} ranks get {rows} x {columns} wrong"
        );
    }
}

#[test]
#[ignore = "needs Open MPI's mpirun"]
fn what_cannot_work_is_refused_once_and_before_the_work() {
    for (arguments, reason) in [
        (["--rows", "2"], "3 ranks can't share 2 rows"),
        (["--rows", "4000000000"], "more than 1073741824 cells"),
        (["--out", "no/such/folder"], "cannot write no/such/folder"),
    ] {
        let arguments = [&arguments[..], &["--steps", "4000000000"]].concat();
        let said = mpirun(&[(&[][..], &arguments[..]); 3]).unwrap_err();
        assert_eq!(said.matches(reason).count(), 1, "{said}");
    }
}

#[test]
#[ignore = "needs Open MPI's mpirun"]
fn an_error_on_one_rank_ends_the_others() {
    let small = &["--rows", "8", "--columns", "8"];
    let said = mpirun(&[(&[], small), (&["ASYNC_ZE_DEVICE=cpu:9"], small)]).unwrap_err();
    assert!(
        said.contains("error: rank 1: ") && said.contains("cpu:9"),
        "{said}"
    );
}

#[test]
#[ignore = "needs Open MPI's mpirun"]
fn ranks_with_other_options_follow_the_first() {
    let first = &["--rows", "8", "--columns", "8", "--steps", "3"];
    mpirun(&[(&[], first), (&[], &["--steps", "5"])]).unwrap();
}

#[test]
#[ignore = "needs Open MPI"]
fn with_a_closed_pipe_the_exit_status_still_tells_the_outcome() {
    for (rows, status) in [("8", 0), ("4000000000", 1)] {
        let (_, closed) = std::io::pipe().unwrap();
        // `mpirun` would read the output itself, so this rank runs alone.
        let mut rank = Command::new(env!("CARGO_BIN_EXE_cluster"));
        rank.args(["--rows", rows, "--columns", "8", "--steps", "1"])
            .env("OMPI_MCA_ess_singleton_isolated", "1")
            .env("OMPI_MCA_pml", "ob1")
            .env("OMPI_MCA_btl", "self")
            .stdout(closed.try_clone().unwrap())
            .stderr(closed);
        assert_eq!(rank.status().unwrap().code(), Some(status));
    }
}
