//! Decides what to process and where each result goes, so that none replaces an input or another.

use std::collections::HashSet;
use std::ffi::{OsStr, OsString};
use std::fmt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use crate::files;

pub struct Job {
    pub source: Source,
    pub output: PathBuf,
}

#[derive(Clone)]
pub enum Source {
    Frame(u16),
    File(PathBuf),
}

impl fmt::Display for Source {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Frame(number) => write!(f, "frame {number}"),
            Self::File(path) => path.display().fmt(f),
        }
    }
}

pub fn frames(count: u16, out: &Path) -> Vec<Job> {
    let job = |number| Job {
        source: Source::Frame(number),
        output: out.join(format!("frame-{number:03}.png")),
    };
    (0..count).map(job).collect()
}

/// One job for each distinct file. An input that can't be used gets one too, and fails in it.
pub fn files(inputs: &[PathBuf], out: &Path) -> Result<Vec<Job>> {
    let mut paths: Vec<_> = inputs.iter().flat_map(|input| expand(input)).collect();
    let mut names = Names::beside(&paths, out)?;
    let mut seen = HashSet::new();
    paths.retain(|path| seen.insert(path.canonicalize().unwrap_or_else(|_| path.clone())));

    // Every plain name is given out before any numbered one, which could otherwise take it.
    let plain: Vec<_> = paths.iter().map(|path| names.claim(path, "")).collect();
    let jobs = paths.into_iter().zip(plain).map(|(path, plain)| {
        let numbered = || (2..).find_map(|n| names.claim(&path, &format!("-{n}")));
        Job {
            output: out.join(plain.or_else(numbered).expect("the numbers don't run out")),
            source: Source::File(path),
        }
    });
    Ok(jobs.collect())
}

/// The images in a folder, without hidden files. Anything else stands for itself.
fn expand(input: &Path) -> Vec<PathBuf> {
    let entries = input.read_dir().into_iter().flatten().flatten();
    let mut images: Vec<_> = entries
        .filter(|entry| !entry.file_name().as_encoded_bytes().starts_with(b"."))
        .map(|entry| entry.path())
        .filter(|path| path.is_file() && files::is_image(path))
        .collect();
    images.sort();
    if images.is_empty() {
        images.push(input.to_owned());
    }
    images
}

/// The names in the output folder that are spoken for. Case is ignored, as some file systems do.
struct Names(HashSet<String>);

impl Names {
    /// Starts with the inputs that lie in `out`, themselves or at the end of a link.
    fn beside(inputs: &[PathBuf], out: &Path) -> Result<Self> {
        let out = out
            .canonicalize()
            .with_context(|| format!("cannot open {}", out.display()))?;
        let in_out = |path: &PathBuf| {
            let folder = path.parent().and_then(|folder| folder.canonicalize().ok());
            folder.is_some_and(|folder| folder == out)
        };
        let taken = (inputs.iter())
            .flat_map(|input| [std::path::absolute(input), input.canonicalize()])
            .flatten()
            .filter(in_out)
            .filter_map(|path| path.file_name().map(fold));
        Ok(Self(taken.collect()))
    }

    /// `<stem><suffix>.png`, if that is still free.
    fn claim(&mut self, input: &Path, suffix: &str) -> Option<OsString> {
        let mut name = input.file_stem().unwrap_or_default().to_owned();
        name.push(format!("{suffix}.png"));
        self.0.insert(fold(&name)).then_some(name)
    }
}

fn fold(name: &OsStr) -> String {
    name.to_string_lossy().to_lowercase()
}
