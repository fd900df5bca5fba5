//! GPT-2 in plain Rust, with the tensors as transformers saves them.

use crate::tiny::{LAYERS, TENSORS, WIDTH};

fn tensor(name: &str) -> &'static [f32] {
    &TENSORS[name].1
}

fn dot(x: &[f32], y: &[f32]) -> f32 {
    x.iter().zip(y).map(|(x, y)| x * y).sum()
}

fn add_to(sums: &mut [f32], factor: f32, x: &[f32]) {
    sums.iter_mut()
        .zip(x)
        .for_each(|(sum, x)| *sum += factor * x);
}

fn linear(name: &str, x: &[f32]) -> Vec<f32> {
    let mut y = tensor(&format!("{name}.bias")).to_vec();
    for (row, &x) in tensor(&format!("{name}.weight")).chunks(y.len()).zip(x) {
        add_to(&mut y, x, row);
    }
    y
}

fn normalise(name: &str, x: &[f32]) -> Vec<f32> {
    let mean = x.iter().sum::<f32>() / WIDTH as f32;
    let variance = x.iter().map(|x| (x - mean).powi(2)).sum::<f32>() / WIDTH as f32;
    let [gains, offsets] = ["weight", "bias"].map(|part| tensor(&format!("{name}.{part}")));
    let one = |at: usize| (x[at] - mean) / (variance + 1e-5).sqrt() * gains[at] + offsets[at];
    (0..WIDTH).map(one).collect()
}

pub fn softmax(scores: &[f32]) -> Vec<f32> {
    let highest = scores.iter().copied().fold(f32::MIN, f32::max);
    let weights = scores.iter().map(|score| (score - highest).exp());
    let total: f32 = weights.clone().sum();
    weights.map(|weight| weight / total).collect()
}

/// What the last of these queries, keys and values attends to.
fn attend(cache: &[Vec<f32>]) -> Vec<f32> {
    let mut out = vec![0.0; WIDTH];
    for (head, out) in out.chunks_mut(64).enumerate() {
        let part = |position: usize, which| &cache[position][which * WIDTH + head * 64..][..64];
        let score = |position| dot(part(cache.len() - 1, 0), part(position, 1)) / 8.0;
        let scores: Vec<_> = (0..cache.len()).map(score).collect();
        for (position, weight) in softmax(&scores).into_iter().enumerate() {
            add_to(out, weight, part(position, 2));
        }
    }
    out
}

/// The logits after each token of a text.
pub fn logits(text: &[u32]) -> Vec<Vec<f32>> {
    let mut caches = vec![Vec::new(); LAYERS];
    let gelu = |x: f32| 0.5 * x * (1.0 + (0.797_884_6 * (x + 0.044_715 * x.powi(3))).tanh());
    let step = |(position, &word): (usize, &u32)| {
        let mut state = tensor("wte.weight")[word as usize * WIDTH..][..WIDTH].to_vec();
        add_to(&mut state, 1.0, &tensor("wpe.weight")[position * WIDTH..]);
        for (layer, cache) in caches.iter_mut().enumerate() {
            let name = |part| format!("h.{layer}.{part}");
            cache.push(linear(
                &name("attn.c_attn"),
                &normalise(&name("ln_1"), &state),
            ));
            add_to(
                &mut state,
                1.0,
                &linear(&name("attn.c_proj"), &attend(cache)),
            );
            let inner = linear(&name("mlp.c_fc"), &normalise(&name("ln_2"), &state));
            let inner: Vec<_> = inner.into_iter().map(gelu).collect();
            add_to(&mut state, 1.0, &linear(&name("mlp.c_proj"), &inner));
        }
        let state = normalise("ln_f", &state);
        let words = tensor("wte.weight").chunks(WIDTH);
        words.map(|word| dot(word, &state)).collect()
    };
    text.iter().enumerate().map(step).collect()
}

/// The words, from the likeliest on.
pub fn ranking(logits: &[f32]) -> Vec<u32> {
    let mut words: Vec<_> = (0..logits.len() as u32).collect();
    words.sort_by(|&a, &b| logits[b as usize].total_cmp(&logits[a as usize]));
    words
}
