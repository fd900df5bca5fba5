//! The stream of tokens, against plain Rust.

use std::pin::pin;

use async_ze::Device;
use futures::executor::block_on;
use futures::future::join_all;
use futures::{StreamExt, TryStreamExt};
use generate::{AHEAD, Model, Network, Precision, Request, Session, Tuning};

use crate::reference::{self, ranking};
use crate::tiny::{self, CONTEXT};

fn network_with(precision: Precision, tuning: Option<Tuning>, end_of_text: Option<u32>) -> Network {
    let (device, mut model) = (
        Device::best().unwrap(),
        Model::read(tiny::folder().path()).unwrap(),
    );
    let tuning = tuning.unwrap_or(Tuning::of(&device));
    model.config.end_of_text = end_of_text;
    block_on(Network::new(
        &device,
        model.config,
        model.weights,
        precision,
        tuning,
    ))
    .unwrap()
}

fn session_of(network: &Network) -> Session {
    block_on(Session::new(network)).unwrap()
}

fn session() -> Session {
    session_of(&network_with(Precision::Single, None, None))
}

fn greedy(len: usize, tokens: usize) -> Request {
    let prompt = (0..len)
        .map(|at| ((at * 37 + len) % tiny::WORDS) as u32)
        .collect();
    Request {
        prompt,
        tokens,
        temperature: 0.0,
        top_k: 0,
        seed: 0,
    }
}

async fn collect(session: &mut Session, request: &Request) -> Vec<u32> {
    let tokens = session.generate(request.clone()).unwrap();
    tokens.try_collect().await.unwrap()
}

fn tokens(session: &mut Session, request: &Request) -> Vec<u32> {
    block_on(collect(session, request))
}

/// The reference's logits for each of the tokens that were drawn.
fn logits_for(request: &Request, drawn: &[u32]) -> Vec<Vec<f32>> {
    let text = [&request.prompt[..], &drawn[..drawn.len() - 1]].concat();
    reference::logits(&text).split_off(request.prompt.len() - 1)
}

/// How far the session's logits are from these.
fn distance(session: &Session, logits: &[f32]) -> f32 {
    let found = block_on(session.logits()).unwrap();
    assert!(found.len() == logits.len() && found.iter().all(|each| each.is_finite()));
    found
        .iter()
        .zip(logits)
        .map(|(a, b)| (a - b).abs())
        .fold(0.0, f32::max)
}

#[test]
fn greedy_tokens_are_the_references_for_prompts_around_a_block_and_the_context() {
    let mut session = session();
    for len in [CONTEXT, 1, 8, 9, 10, CONTEXT - 2] {
        let request = greedy(len, 6);
        let drawn = tokens(&mut session, &request);
        assert_eq!(drawn.len(), 6.min(CONTEXT + 1 - len));
        let logits = logits_for(&request, &drawn);
        assert_eq!(
            drawn,
            Vec::from_iter(logits.iter().map(|each| ranking(each)[0]))
        );
        assert!(distance(&session, logits.last().unwrap()) < 1e-3);
    }
}

#[test]
fn halves_are_near_the_reference_in_a_gpus_kernels() {
    halves_are_near_the_reference(Tuning::Gpu);
}

#[test]
fn halves_are_near_the_reference_in_a_processors_kernels() {
    halves_are_near_the_reference(Tuning::Processor);
}

fn halves_are_near_the_reference(tuning: Tuning) {
    let mut session = session_of(&network_with(Precision::Half, Some(tuning), None));
    let request = Request {
        temperature: 5.0,
        top_k: 1,
        ..greedy(37, 3)
    };
    let drawn = tokens(&mut session, &request);
    let distance = distance(&session, logits_for(&request, &drawn).last().unwrap());
    assert!((1e-4..0.05).contains(&distance), "{distance}");
    assert_eq!(drawn[2], ranking(&block_on(session.logits()).unwrap())[0]);
}

#[test]
fn draws_follow_the_softmax_of_the_top_k_at_the_temperature() {
    const DRAWS: u64 = 1500;
    let (mut session, request) = (session(), greedy(1, 1));
    let logits = &reference::logits(&request.prompt)[0];
    for (temperature, top_k) in [(0.5, 0), (2.0, 5)] {
        let mut counts = vec![0.0_f32; logits.len()];
        for seed in 0..DRAWS {
            let request = Request {
                temperature,
                top_k,
                seed,
                ..request.clone()
            };
            counts[tokens(&mut session, &request)[0] as usize] += 1.0;
        }
        let mut scores: Vec<_> = logits.iter().map(|logit| logit / temperature).collect();
        for &word in ranking(logits)
            .iter()
            .skip(top_k as usize)
            .filter(|_| top_k != 0)
        {
            scores[word as usize] = f32::NEG_INFINITY;
        }
        for (count, chance) in counts.into_iter().zip(reference::softmax(&scores)) {
            let expected = chance * DRAWS as f32;
            let allowed = if chance == 0.0 {
                0.0
            } else {
                4.0 * expected.sqrt() + 2.0
            };
            assert!(
                (count - expected).abs() <= allowed,
                "{count} for {expected}"
            );
        }
    }
}

#[test]
fn sessions_side_by_side_give_what_each_gives_alone_for_its_seed() {
    let network = network_with(Precision::Single, None, None);
    let mut sessions = [(); 3].map(|()| session_of(&network));
    let requests = [0, 1, 2].map(|seed| Request {
        temperature: 1.0,
        seed,
        ..greedy(11, 20)
    });
    let alone = requests
        .each_ref()
        .map(|request| tokens(&mut sessions[0], request));
    assert!(alone[0] != alone[1] && alone[1] != alone[2]);
    let all = sessions
        .iter_mut()
        .zip(&requests)
        .map(|(session, request)| collect(session, request));
    assert_eq!(block_on(join_all(all)), alone);
}

#[test]
fn the_end_of_the_text_stops_the_replays_that_are_in_flight() {
    let request = greedy(3, 20);
    let endless = tokens(&mut session(), &request);
    let end = (2..)
        .find(|&at| !endless[..at].contains(&endless[at]))
        .unwrap();
    let mut session = session_of(&network_with(Precision::Single, None, Some(endless[end])));
    for _ in 0..2 {
        assert_eq!(tokens(&mut session, &request), endless[..end]);
        assert!(distance(&session, &logits_for(&request, &endless)[end]) < 1e-3);
    }
}

#[test]
fn a_dropped_stream_stops_within_a_few_tokens_and_leaves_the_cache_usable() {
    let (mut session, request, next) = (session(), greedy(3, 30), greedy(12, 5));
    let (all, expected) = (tokens(&mut session, &request), tokens(&mut session, &next));
    {
        let mut stream = pin!(session.generate(request.clone()).unwrap());
        assert_eq!(block_on(stream.next()).unwrap().unwrap(), all[0]);
    }
    let logits = logits_for(&request, &all);
    let last = logits
        .iter()
        .position(|each| distance(&session, each) < 1e-3);
    assert_eq!(last, Some(AHEAD - 1));
    assert_eq!(tokens(&mut session, &next), expected);
}

#[test]
fn a_wrong_request_is_refused() {
    let mut session = session();
    for (request, text) in [
        (greedy(0, 1), "the prompt is empty"),
        (
            greedy(CONTEXT + 1, 1),
            "49 tokens, and the model's context only 48",
        ),
        (
            Request {
                temperature: f32::NAN,
                ..greedy(1, 1)
            },
            "the temperature is NaN",
        ),
        (
            Request {
                prompt: vec![256],
                ..greedy(1, 1)
            },
            "not in the vocabulary",
        ),
    ] {
        let error = session.generate(request).err().unwrap().to_string();
        assert!(error.contains(text), "{error}");
    }
    assert!(tokens(&mut session, &greedy(9, 0)).is_empty());
}
