//! The command line, the output and Ctrl-C.

#![forbid(unsafe_code)]

#[macro_use]
#[path = "../../common/output.rs"]
mod output;
mod transcript;

use std::cell::RefCell;
use std::io::{self, IsTerminal, Stdout};
use std::path::PathBuf;
use std::pin::pin;
use std::process::ExitCode;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use async_ze::Device;
use clap::Parser;
use futures::TryStreamExt;
use futures::future::try_join_all;
use generate::{Model, Network, Precision, Request, Session, Tokenizer, Tuning, locate};

use crate::transcript::Transcript;

/// Continues texts with GPT-2. ASYNC_ZE_DEVICE chooses the device.
#[derive(Parser)]
struct Arguments {
    /// The texts to continue. Their continuations come in this order, with a line break between
    #[arg(required = true)]
    prompts: Vec<String>,
    /// A model's folder, or its name on the Hugging Face hub
    #[arg(long, default_value = "openai-community/gpt2")]
    model: PathBuf,
    /// The most tokens for each prompt
    #[arg(long, default_value_t = 64)]
    tokens: usize,
    /// Always take the likeliest token
    #[arg(long, conflicts_with_all = ["temperature", "top_k"])]
    greedy: bool,
    /// Above 1 makes unlikely tokens likelier, and below 1 rarer
    #[arg(long, default_value_t = 0.8, allow_negative_numbers = true)]
    temperature: f32,
    /// Draw only from this many of the likeliest tokens; 0 allows all
    #[arg(long, default_value_t = 50)]
    top_k: u32,
    /// Makes the draws repeatable. Each prompt gets the next seed
    #[arg(long)]
    seed: Option<u64>,
    /// Keep the weights in 16 bits
    #[arg(long)]
    half: bool,
    /// The most prompts that run at once. Each has a cache, of 113 MB for GPT-2
    #[arg(long, default_value_t = 4, value_parser = clap::value_parser!(u16).range(1..=256))]
    at_once: u16,
    /// Print the tokens' numbers instead of their text
    #[arg(long)]
    ids: bool,
    /// Save the logits of the last prompt's last token to this file, as raw f32
    #[arg(long, value_name = "FILE")]
    logits: Option<PathBuf>,
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> ExitCode {
    let arguments = Arguments::parse();
    // The signal is polled first, so that its handler is there from the start.
    let outcome = tokio::select! {
        biased;
        _ = tokio::signal::ctrl_c() => {
            complain!("\nInterrupted");
            // Returning would wait for a model that is still being read.
            std::process::exit(130)
        }
        outcome = run(&arguments) => outcome,
    };
    let Err(error) = outcome else {
        return ExitCode::SUCCESS;
    };
    if error
        .downcast_ref::<io::Error>()
        .is_some_and(|error| error.kind() == io::ErrorKind::BrokenPipe)
    {
        return ExitCode::SUCCESS;
    }
    complain!("error: {error:#}");
    ExitCode::FAILURE
}

async fn run(arguments: &Arguments) -> Result<()> {
    let (device, folder) = (Device::best()?, locate(&arguments.model).await?);
    let began = Instant::now();
    let Model {
        config,
        tokenizer,
        weights,
    } = tokio::task::spawn_blocking(move || Model::read(&folder)).await??;
    let seed = arguments.seed.unwrap_or_else(|| fastrand::u64(..));
    let mut requests = Vec::new();
    for (index, text) in arguments.prompts.iter().enumerate() {
        let prompt = tokenizer.encode(text)?;
        let room = config
            .room_after(&prompt)
            .with_context(|| format!("in prompt {}", index + 1))?;
        if room < arguments.tokens {
            complain!(
                "The context has room for only {room} tokens after prompt {}",
                index + 1
            );
        }
        requests.push(Request {
            prompt,
            tokens: arguments.tokens,
            temperature: if arguments.greedy {
                0.0
            } else {
                arguments.temperature
            },
            top_k: if arguments.greedy { 0 } else { arguments.top_k },
            seed: seed.wrapping_add(index as u64),
        });
    }

    let precision = if arguments.half {
        Precision::Half
    } else {
        Precision::Single
    };
    let network = Network::new(&device, config, weights, precision, Tuning::of(&device)).await?;
    let sessions =
        (0..requests.len().min(arguments.at_once.into())).map(|_| Session::new(&network));
    let sessions = try_join_all(sessions).await?;
    complain!(
        "Ready on {} after {:.1?}",
        device.info().name(),
        began.elapsed()
    );

    let shared = Shared {
        arguments,
        tokenizer,
        requests: RefCell::new(requests.into_iter().enumerate()),
        transcript: RefCell::new(Transcript::new(io::stdout())),
    };
    let rates = try_join_all(sessions.into_iter().map(|session| shared.serve(session))).await?;
    let mut rates = rates.concat();
    rates.sort_by_key(|rate| rate.index);
    if io::stdout().is_terminal() {
        say!("");
    }
    for rate in rates {
        complain!("{rate}");
    }
    Ok(())
}

/// What the sessions share. They all run on the executor's one thread.
struct Shared<'a> {
    arguments: &'a Arguments,
    tokenizer: Tokenizer,
    requests: RefCell<std::iter::Enumerate<std::vec::IntoIter<Request>>>,
    transcript: RefCell<Transcript<Stdout>>,
}

impl Shared<'_> {
    /// Takes requests until none is left.
    async fn serve(&self, mut session: Session) -> Result<Vec<Rate>> {
        let (next, mut rates) = (|| self.requests.borrow_mut().next(), Vec::new());
        while let Some((index, request)) = next() {
            rates.push(self.print(&mut session, index, request).await?);
            if let Some(path) = &self.arguments.logits
                && index + 1 == self.arguments.prompts.len()
            {
                let logits = session.logits().await?;
                std::fs::write(path, bytemuck::cast_slice(&logits))
                    .with_context(|| format!("can't write {path:?}"))?;
            }
        }
        Ok(rates)
    }

    async fn print(&self, session: &mut Session, index: usize, request: Request) -> Result<Rate> {
        let push = |text: &str, is_last| {
            let outcome = self.transcript.borrow_mut().push(index, text, is_last);
            outcome.context("can't write to standard output")
        };
        let (began, mut arrivals, mut text) = (Instant::now(), Vec::new(), self.tokenizer.text());
        let mut tokens = pin!(session.generate(request)?);
        while let Some(token) = tokens.try_next().await? {
            let piece = match (self.arguments.ids, arrivals.is_empty()) {
                (false, _) => text.push(token)?,
                (true, true) => token.to_string(),
                (true, false) => format!(" {token}"),
            };
            arrivals.push(began.elapsed());
            push(&piece, false)?;
            // A device that is ahead of the reader never makes it wait, and the others need their turn.
            tokio::task::yield_now().await;
        }
        push(&text.rest()?, true)?;
        Ok(Rate { index, arrivals })
    }
}

/// When each token of a prompt came.
#[derive(Clone)]
struct Rate {
    index: usize,
    arrivals: Vec<Duration>,
}

impl std::fmt::Display for Rate {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(
            f,
            "Prompt {}: {} tokens",
            self.index + 1,
            self.arrivals.len()
        )?;
        if let Some(first) = self.arrivals.first() {
            write!(f, ", the first after {:.2} ms", first.as_secs_f64() * 1e3)?;
        }
        if let [first, .., last] = self.arrivals[..] {
            let rate = (self.arrivals.len() - 1) as f64 / (last - first).as_secs_f64();
            write!(f, ", then {rate:.1} a second")?;
        }
        Ok(())
    }
}
