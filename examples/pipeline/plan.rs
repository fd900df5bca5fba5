//! Decides what to process and where each result goes, so that none replaces another result, an
//! input, or a file that lies beside an input.

use std::collections::HashSet;
use std::ffi::{OsStr, OsString};
use std::fmt;
use std::iter::successors;
use std::path::{Path, PathBuf, absolute};

use anyhow::{Context, Error, Result, ensure};

use crate::files;

pub struct Plan {
    pub jobs: Vec<Job>,
    /// The entries of input folders that get no job, each with the reason.
    pub skipped: Vec<(PathBuf, Error)>,
}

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

pub fn frames(count: u16, out: &Path) -> Plan {
    let job = |number| Job {
        source: Source::Frame(number),
        output: out.join(format!("frame-{number:03}.png")),
    };
    Plan {
        jobs: (0..count).map(job).collect(),
        skipped: Vec::new(),
    }
}

/// One job for each distinct file. An input that can't be used gets one too, and fails in it.
pub fn files(inputs: &[PathBuf], out: &Path) -> Result<Plan> {
    let mut skipped = Vec::new();
    let mut paths: Vec<_> = inputs
        .iter()
        .flat_map(|input| expand(input, &mut skipped))
        .collect();
    let mut names = Names::beside(&paths, out)?;
    let mut seen = HashSet::new();
    let mut is_new =
        |path: &PathBuf| seen.insert(path.canonicalize().unwrap_or_else(|_| path.clone()));
    paths.retain(&mut is_new);
    // A file that is also named by itself is not skipped after all.
    skipped.retain(|(path, _)| is_new(path));

    // Every plain name is given out before any numbered one, which could otherwise take it.
    let plain: Vec<_> = paths.iter().map(|path| names.claim(path, "")).collect();
    let jobs = paths.into_iter().zip(plain).map(|(path, plain)| {
        let numbered = || (2..).find_map(|n| names.claim(&path, &format!("-{n}")));
        Job {
            output: out.join(plain.or_else(numbered).expect("the numbers don't run out")),
            source: Source::File(path),
        }
    });
    Ok(Plan {
        jobs: jobs.collect(),
        skipped,
    })
}

/// The images in a folder, whose other entries go to `skipped`. Anything else stands for itself.
fn expand(input: &Path, skipped: &mut Vec<(PathBuf, Error)>) -> Vec<PathBuf> {
    let entries = input.read_dir().into_iter().flatten().flatten();
    let mut paths: Vec<_> = entries.map(|entry| entry.path()).collect();
    paths.sort();
    let mut images = Vec::new();
    for path in paths {
        match check_entry(&path) {
            Ok(()) => images.push(path),
            Err(reason) => skipped.push((path, reason)),
        }
    }
    if images.is_empty() {
        images.push(input.to_owned());
    }
    images
}

/// Fails with the reason to skip an entry of a folder.
fn check_entry(path: &Path) -> Result<()> {
    let name = path.file_name().unwrap_or_default();
    ensure!(!name.as_encoded_bytes().starts_with(b"."), "it is hidden");
    let metadata = path.metadata()?;
    ensure!(!metadata.is_dir(), "it is a folder");
    ensure!(metadata.is_file(), "it is not a regular file");
    files::recognise(path)
}

/// The names in the output folder that are spoken for. Case is ignored, as some file systems do.
struct Names(HashSet<String>);

impl Names {
    /// If an input lies in `out`, itself or through links, the files there are the user's, and all
    /// their names are taken. Otherwise it is a folder for results, and none is.
    fn beside(inputs: &[PathBuf], out: &Path) -> Result<Self> {
        /// Links may form a circle, and the system follows no more than this either.
        const MOST_LINKS: usize = 40;
        let cannot_open = || format!("cannot open {}", out.display());
        let out = out.canonicalize().with_context(cannot_open)?;
        let follow = |link: &PathBuf| Some(link.parent()?.join(link.read_link().ok()?));
        let in_out = |path: &PathBuf| {
            let folder = path.parent().and_then(|folder| folder.canonicalize().ok());
            folder.is_some_and(|folder| folder == out)
        };
        let holds_input = (inputs.iter())
            .flat_map(|input| successors(absolute(input).ok(), follow).take(MOST_LINKS + 1))
            .any(|path| in_out(&path));
        let mut taken = HashSet::new();
        if holds_input {
            for entry in out.read_dir().with_context(cannot_open)? {
                taken.insert(fold(&entry.with_context(cannot_open)?.file_name()));
            }
        }
        Ok(Self(taken))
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
