//! The tensors of a `model.safetensors`.

use anyhow::{Context, Result, bail, ensure};
use bytemuck::{Pod, pod_collect_to_vec};
use half::{bf16, f16};
use safetensors::{Dtype, SafeTensors};

pub struct Tensors<'a>(SafeTensors<'a>);

impl<'a> Tensors<'a> {
    pub fn parse(bytes: &'a [u8]) -> Result<Self> {
        let file = SafeTensors::deserialize(bytes).context("it is damaged or cut short")?;
        Ok(Self(file))
    }

    pub fn has(&self, name: &str) -> bool {
        self.0.tensor(name).is_ok()
    }

    /// The values of a tensor that must have this shape. All are finite.
    pub fn get(&self, name: &str, shape: &[usize]) -> Result<Vec<f32>> {
        let tensor = self.0.tensor(name)?;
        let found = tensor.shape();
        ensure!(
            found == shape,
            "{name} has the shape {found:?}, but config.json implies {shape:?}"
        );
        let values = match tensor.dtype() {
            Dtype::F32 => pod_collect_to_vec(tensor.data()),
            Dtype::F16 => widen::<f16>(tensor.data()),
            Dtype::BF16 => widen::<bf16>(tensor.data()),
            kind => bail!("{name} is {kind}, and only F32, F16 and BF16 are supported"),
        };
        ensure!(
            values.iter().all(|value| value.is_finite()),
            "{name} has a value that is not finite"
        );
        Ok(values)
    }
}

fn widen<T: Pod + Into<f32>>(bytes: &[u8]) -> Vec<f32> {
    let values: Vec<T> = pod_collect_to_vec(bytes);
    values.into_iter().map(T::into).collect()
}
