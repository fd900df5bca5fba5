//! The program, as its users run it.

use std::fs;
use std::io::Read;
use std::path::Path;
use std::process::{Command, Stdio};

use generate::Model;
use serde_json::json;

use crate::tiny;

fn program(model: impl AsRef<Path>, options: &str) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_generate"));
    command
        .arg("--model")
        .arg(model.as_ref())
        .args(options.split_whitespace());
    command
}

fn output_of(command: &mut Command) -> String {
    let output = command.output().unwrap();
    let log = String::from_utf8(output.stderr).unwrap();
    assert!(
        output.status.success() && log.contains(" a second"),
        "{log}"
    );
    String::from_utf8(output.stdout).unwrap()
}

#[test]
fn continuations_come_in_the_order_of_their_prompts() {
    let (model, long) = (tiny::folder(), "long".repeat(11));
    let run = |options| output_of(program(&model, options).args(["first", &long, "third"]));
    let in_turn = run("--greedy --ids --tokens 9 --at-once 1");
    let lines: Vec<_> = in_turn
        .split('\n')
        .map(|line| line.split(' ').count())
        .collect();
    assert_eq!(lines, [9, 5, 9]);

    let tokenizer = Model::read(model.path()).unwrap().tokenizer;
    let decode = |line: &str| {
        let mut text = tokenizer.text();
        let pieces = line
            .split(' ')
            .map(|id| text.push(id.parse().unwrap()).unwrap());
        pieces.collect::<String>() + &text.rest().unwrap()
    };
    let texts: Vec<_> = in_turn.split('\n').map(decode).collect();
    assert_eq!(run("--greedy --tokens 9"), texts.join("\n"));
}

#[test]
fn a_character_of_several_tokens_comes_whole() {
    let tokenizer = Model::read(tiny::folder().path()).unwrap().tokenizer;
    let (tokens, mut text) = (tokenizer.encode("a€€").unwrap(), tokenizer.text());
    let pieces: Vec<_> = tokens[..6]
        .iter()
        .map(|&token| text.push(token).unwrap())
        .collect();
    assert_eq!(pieces, ["a", "", "", "€", "", ""]);
    assert_eq!(text.rest().unwrap(), "\u{fffd}");
}

#[cfg(unix)]
#[test]
fn ctrl_c_or_a_closed_pipe_ends_it() {
    let model = tiny::folder();
    for (is_interrupt, status) in [(true, 130), (false, 0)] {
        let mut command = program(&model, "--ids");
        let command = command.args(vec!["a"; 20_000]).stdout(Stdio::piped());
        let mut child = command.stderr(Stdio::null()).spawn().unwrap();
        let mut output = child.stdout.take().unwrap();
        output.read_exact(&mut [0]).unwrap();
        if is_interrupt {
            let signal = format!("kill -INT {}", child.id());
            assert!(
                Command::new("sh")
                    .args(["-c", &signal])
                    .status()
                    .unwrap()
                    .success()
            );
            assert!(
                std::io::read_to_string(&mut output)
                    .unwrap()
                    .lines()
                    .count()
                    < 10_000
            );
        }
        drop(output);
        assert_eq!(child.wait().unwrap().code(), Some(status));
    }
}

#[test]
fn a_bad_prompt_or_file_is_an_error_that_names_it() {
    let refusal = |prompt: &str, spoil: &dyn Fn(&Path)| {
        let model = tiny::folder();
        spoil(model.path());
        let output = program(&model, "").arg(prompt).output().unwrap();
        assert_eq!((output.status.code(), output.stdout.len()), (Some(1), 0));
        String::from_utf8(output.stderr).unwrap()
    };
    let with_setting = |key: &str, value| {
        let mut config = tiny::config();
        config[key] = value;
        refusal("a", &|at| {
            fs::write(at.join("config.json"), config.to_string()).unwrap()
        })
    };
    let cut = |name: &str| {
        refusal("a", &|at| {
            let bytes = fs::read(at.join(name)).unwrap();
            fs::write(at.join(name), &bytes[..bytes.len() / 2]).unwrap();
        })
    };
    let mut infinite = tiny::TENSORS.clone();
    infinite.get_mut("ln_f.bias").unwrap().1[5] = f32::INFINITY;
    for (error, text) in [
        (refusal("", &|_| ()), "in prompt 1: the prompt is empty"),
        (
            refusal(&"a".repeat(49), &|_| ()),
            "the prompt has 49 tokens",
        ),
        (
            refusal("a", &|at| {
                fs::remove_file(at.join("tokenizer.json")).unwrap()
            }),
            "can't read tokenizer.json",
        ),
        (
            refusal("a", &|at| tiny::save(at, &infinite)),
            "ln_f.bias has a value that is not finite",
        ),
        (cut("config.json"), "in config.json"),
        (cut("tokenizer.json"), "in tokenizer.json"),
        (
            cut("model.safetensors"),
            "in model.safetensors: it is damaged or cut short",
        ),
        (
            with_setting("model_type", json!("bert")),
            "model_type is \"bert\"",
        ),
        (with_setting("n_head", json!(6)), "only heads of 64"),
        (with_setting("n_positions", json!(0)), "n_positions is 0"),
        (with_setting("n_layer", json!(3)), "h.2.attn.c_attn.weight"),
        (
            with_setting("vocab_size", json!(300)),
            "wte.weight has the shape [256, 192]",
        ),
    ] {
        assert!(error.contains(text), "{error}");
    }
}

/// The text is what transformers 5 generates, greedily and in `f32`.
#[test]
#[ignore = "needs the Hugging Face hub"]
fn distilgpt2_continues_as_in_transformers() {
    let mut command = program("distilbert/distilgpt2", "--greedy --tokens 32");
    let text = output_of(
        command.arg("The old lighthouse keeper opened the door, and found that the sea had"),
    );
    assert_eq!(
        text,
        " been turned upside down.\n\n\n\n\"I was in the middle of the night, and I was in the middle of the night, and I was"
    );
}
