//! How the server ends.

use std::io::{BufRead, BufReader, Write};
use std::path::Path;
use std::process::{Child, Command, Stdio};

use crate::client::{Client, Pending};
use crate::rig::Rig;
use crate::tiny::{self, words};

#[test]
fn stopping_answers_what_is_on_the_device_and_in_the_queue() {
    let (driver, mut rig) = Rig::held("--batch-sentences 1");
    let sentences = [1, 2, 3, 4].map(|seed| [words(2, seed)]);
    let pending = sentences.each_ref().map(|each| rig.client.embed(each));
    rig.client.wait_for("held", 4);
    rig.stop();
    rig.client.wait_until_closed();

    driver.release(0);
    rig.outcome().unwrap();
    drop(rig);
    for (pending, sentence) in pending.into_iter().zip(&sentences) {
        pending.answer().assert_embeds(sentence);
    }
}

#[test]
fn a_stalled_client_does_not_keep_it_from_stopping() {
    let mut rig = Rig::new("--drain 1");
    let _stalled = half_a_request(rig.client);
    rig.stop();
    assert!(
        rig.outcome()
            .unwrap_err()
            .to_string()
            .contains("still open")
    );
}

#[test]
fn a_lost_device_fails_its_requests_and_stops_the_server() {
    let (driver, mut rig) = Rig::held("--batch-sentences 1");
    let pending = [1, 2, 3].map(|seed| rig.client.embed(&[words(2, seed)]));
    rig.client.wait_for("held", 3);
    driver.lose(0);
    for pending in pending {
        pending
            .answer()
            .assert_refuses(500, "the device has failed");
    }
    let error = rig
        .outcome()
        .unwrap_err()
        .downcast::<async_ze::Error>()
        .unwrap();
    assert_eq!(error.kind(), async_ze::ErrorKind::DeviceLost);
}

#[test]
fn the_program_drains_on_either_signal() {
    for signal in ["INT", "TERM"] {
        let (mut program, client) = Program::start();
        let mut open = half_a_request(client);
        program.signal(signal);
        client.wait_until_closed();
        open.0.write_all(&BODY[1..]).unwrap();
        open.answer().assert_embeds(&[vec![3]]);
        assert!(program.0.wait().unwrap().success());
    }
}

#[test]
fn a_second_signal_stops_the_program_at_once() {
    let (mut program, client) = Program::start();
    let _stalled = half_a_request(client);
    program.signal("INT");
    client.wait_until_closed();
    program.signal("INT");
    assert_eq!(program.0.wait().unwrap().code(), Some(1));
}

#[test]
fn the_program_drains_when_nobody_reads_its_errors() {
    let (_, closed) = std::io::pipe().unwrap();
    let (mut program, client) = Program::start_with(tiny::folder().path(), |command| {
        command.stderr(closed);
    });
    let mut open = half_a_request(client);
    program.signal("TERM");
    client.wait_until_closed();
    open.0.write_all(&BODY[1..]).unwrap();
    open.answer().assert_embeds(&[vec![3]]);
    assert!(program.0.wait().unwrap().success());
}

const BODY: &[u8] = br#"{"inputs": "w3"}"#;

fn half_a_request(client: Client) -> Pending {
    let pending = client.start("POST /embed", BODY.len(), &BODY[..1]);
    client.wait_for("open_requests", 1);
    pending
}

pub struct Program(Child);

impl Program {
    fn start() -> (Self, Client) {
        Self::start_with(tiny::folder().path(), |_| {})
    }

    pub fn start_with(model: &Path, change: impl FnOnce(&mut Command)) -> (Self, Client) {
        let mut command = Command::new(env!("CARGO_BIN_EXE_embedding-server"));
        command
            .args(["--port", "0", "--drain", "3600", "--model"])
            .arg(model);
        change(&mut command);
        let mut program = Self(command.stdout(Stdio::piped()).spawn().unwrap());
        let mut line = String::new();
        BufReader::new(program.0.stdout.as_mut().unwrap())
            .read_line(&mut line)
            .unwrap();
        let address = line
            .split(' ')
            .find_map(|word| word.strip_prefix("http://"))
            .unwrap();
        (program, Client(address.parse().unwrap()))
    }

    fn signal(&self, name: &str) {
        let kill = format!("kill -{name} {}", self.0.id());
        assert!(
            Command::new("sh")
                .args(["-c", &kill])
                .status()
                .unwrap()
                .success()
        );
    }
}

impl Drop for Program {
    fn drop(&mut self) {
        _ = self.0.kill();
        _ = self.0.wait();
    }
}
