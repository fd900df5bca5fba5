//! A small model with seeded weights, whose tokens are bytes.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::LazyLock;

use model_files::tokenizers::pre_tokenizers::byte_level::ByteLevel;
use safetensors::Dtype;
use safetensors::tensor::TensorView;
use serde_json::{Value, json};
use tempfile::TempDir;

/// It is no multiple of what a plane loads at once.
pub const WIDTH: usize = 192;
pub const LAYERS: usize = 2;
pub const CONTEXT: usize = 48;
pub const WORDS: usize = 256;

pub type Tensors = BTreeMap<String, (Vec<usize>, Vec<f32>)>;

pub static TENSORS: LazyLock<Tensors> = LazyLock::new(|| {
    let (mut tensors, mut random) = (Tensors::new(), fastrand::Rng::with_seed(1));
    let mut add = |name: String, shape: &[usize], mean: f32, spread: f32| {
        let values = (0..shape.iter().product()).map(|_| mean + spread * (random.f32() - 0.5));
        tensors.insert(name, (shape.to_vec(), values.collect()));
    };
    add("wte.weight".into(), &[WORDS, WIDTH], 0.0, 0.4);
    add("wpe.weight".into(), &[CONTEXT, WIDTH], 0.1, 0.4);
    let mut norms = vec!["ln_f".to_owned()];
    for layer in 0..LAYERS {
        norms.extend([1, 2].map(|norm| format!("h.{layer}.ln_{norm}")));
        for (name, inputs, outputs) in [
            ("attn.c_attn", WIDTH, 3 * WIDTH),
            ("attn.c_proj", WIDTH, WIDTH),
            ("mlp.c_fc", WIDTH, 4 * WIDTH),
            ("mlp.c_proj", 4 * WIDTH, WIDTH),
        ] {
            add(
                format!("h.{layer}.{name}.weight"),
                &[inputs, outputs],
                0.0,
                0.4,
            );
            add(format!("h.{layer}.{name}.bias"), &[outputs], 0.0, 0.4);
        }
    }
    for name in norms {
        add(format!("{name}.weight"), &[WIDTH], 1.0, 0.5);
        add(format!("{name}.bias"), &[WIDTH], 0.0, 0.5);
    }
    tensors
});

pub fn config() -> Value {
    json!({
        "model_type": "gpt2", "vocab_size": WORDS, "n_positions": CONTEXT, "n_layer": LAYERS,
        "n_embd": WIDTH, "n_head": WIDTH / 64, "layer_norm_epsilon": 1e-5,
    })
}

pub fn folder() -> TempDir {
    let folder = tempfile::tempdir().unwrap();
    let mut alphabet = Vec::from_iter(ByteLevel::alphabet());
    alphabet.sort_unstable();
    let vocabulary: BTreeMap<_, _> = alphabet.into_iter().zip(0..).collect();
    let bytes = json!({"type": "ByteLevel", "add_prefix_space": false, "trim_offsets": false});
    let tokenizer = json!({
        "pre_tokenizer": bytes, "decoder": bytes,
        "model": {"type": "BPE", "vocab": vocabulary, "merges": []},
    });
    for (name, value) in [("config.json", config()), ("tokenizer.json", tokenizer)] {
        std::fs::write(folder.path().join(name), value.to_string()).unwrap();
    }
    save(folder.path(), &TENSORS);
    folder
}

pub fn save(folder: &Path, tensors: &Tensors) {
    let views = tensors.iter().map(|(name, (shape, values))| {
        let view = TensorView::new(Dtype::F32, shape.clone(), bytemuck::cast_slice(values));
        (name, view.unwrap())
    });
    safetensors::serialize_to_file(views, None, &folder.join("model.safetensors")).unwrap();
}
