//! Symmetric matrices in compressed rows: read, generated and multiplied on the host.

use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use sprs::io::read_matrix_market_from_bufread;
use sprs::{CsMat, TriMat};

/// Symmetric, with finite entries and a positive diagonal.
pub struct Matrix {
    /// Where each row starts in `columns` and `values`, and then where the last one ends.
    pub starts: Vec<u32>,
    pub columns: Vec<u32>,
    pub values: Vec<f64>,
    pub diagonal: Vec<f64>,
}

impl Matrix {
    /// The five-point Laplacian on a square of points.
    pub fn poisson(side: usize) -> Self {
        let mut entries = TriMat::new((side * side, side * side));
        for point in 0..side * side {
            entries.add_triplet(point, point, 4.0);
            let left = (point % side > 0).then(|| point - 1);
            for neighbour in left.into_iter().chain(point.checked_sub(side)) {
                entries.add_triplet(point, neighbour, -1.0);
                entries.add_triplet(neighbour, point, -1.0);
            }
        }
        Self::new(entries.to_csr()).expect("the Laplacian is positive definite")
    }

    pub fn read(path: &Path) -> Result<Self> {
        let bytes = std::fs::read(path)?;
        ensure!(
            !bytes.starts_with(b"\x1f\x8b"),
            "this is a gzip archive: unpack the .mtx file first"
        );
        Self::parse(&String::from_utf8_lossy(&bytes))
    }

    /// The crate's reader takes the first two lines on trust, and no comment, integer or Fortran
    /// exponent among the entries, so it gets a tidied copy.
    fn parse(text: &str) -> Result<Self> {
        let mut lines = text
            .trim_start_matches('\u{feff}')
            .split(['\r', '\n'])
            .map(str::trim)
            .filter(|line| !line.is_empty());
        let banner = lines.next().unwrap_or_default().to_lowercase();
        let symmetry = match banner.split_whitespace().collect::<Vec<_>>()[..] {
            [
                "%%matrixmarket",
                "matrix",
                "coordinate",
                "real" | "integer",
                symmetry,
            ] => symmetry,
            ["%%matrixmarket", ref kind @ ..] => {
                bail!(
                    "it holds a `{}`, not a `matrix coordinate real` or `integer`",
                    kind.join(" ")
                )
            }
            _ => bail!(
                "not a Matrix Market file: it starts with {:?}, not with %%MatrixMarket in UTF-8",
                text.chars().take(16).collect::<String>()
            ),
        };
        let lines: Vec<_> = lines.filter(|line| !line.starts_with('%')).collect();
        let (size, entries) = lines
            .split_first()
            .context("it ends before the line with its size")?;
        let numbers: Result<Vec<usize>, _> = size.split_whitespace().map(str::parse).collect();
        let Ok(&[rows, columns, count]) = numbers.as_deref() else {
            bail!("{size:?} is not a size: rows, columns and entries");
        };
        ensure!(
            rows == columns && rows > 0,
            "it is {rows} x {columns}, not square and at least 1 x 1"
        );
        ensure!(
            count == entries.len(),
            "it announces {count} entries and has {}",
            entries.len()
        );
        ensure!(
            rows <= count,
            "it is singular: {count} entries can't fill a diagonal of {rows}"
        );

        let read = |entries: &[&str]| {
            let (any, count, body) = (usize::MAX, entries.len(), entries.join("\n"));
            let body = body.replace(['D', 'd'], "e");
            let tidy = format!(
                "%%MatrixMarket matrix coordinate real general\n{any} {any} {count}\n{body}"
            );
            let read =
                read_matrix_market_from_bufread::<f64, usize, _>(&mut tidy.as_bytes()).ok()?;
            read.triplet_iter()
                .all(|(value, (i, j))| value.is_finite() && i.max(j) < rows)
                .then_some(read)
        };
        ensure!(
            ["general", "symmetric"].contains(&symmetry),
            "it is {symmetry}, not symmetric or general"
        );
        let Some(read) = read(entries) else {
            let bad = entries
                .iter()
                .find(|entry| read(&[entry]).is_none())
                .unwrap_or(size);
            bail!(
                "{bad:?} is not an entry: a row and a column from 1 to {rows}, and a finite number"
            );
        };
        let (is, js, values) = (
            read.row_inds().to_vec(),
            read.col_inds().to_vec(),
            read.data().to_vec(),
        );
        let mut matrix = TriMat::from_triplets((rows, rows), is, js, values);
        if symmetry == "symmetric" {
            // Some files list both triangles. An entry whose mirror image is listed is left as it
            // is, and `new` checks that the two agree.
            let listed: CsMat<f64> = matrix.to_csr();
            for (&value, (i, j)) in &listed {
                if listed.get(j, i).is_none() {
                    matrix.add_triplet(j, i, value);
                }
            }
        }
        Self::new(matrix.to_csr())
    }

    fn new(matrix: CsMat<f64>) -> Result<Self> {
        ensure!(
            matrix.nnz() <= i32::MAX as usize,
            "it has 2^31 entries or more"
        );
        let at = |i, j| matrix.get(i, j).copied().unwrap_or(0.0);
        for (value, (i, j)) in &matrix {
            let (i1, j1) = (i + 1, j + 1);
            let mirrored = (value - at(j, i)).abs() <= 1e-12 * value.abs();
            ensure!(
                mirrored,
                "it is not symmetric: ({i1}, {j1}) is {value} and ({j1}, {i1}) is {}",
                at(j, i)
            );
        }
        let diagonal: Vec<_> = (0..matrix.rows()).map(|i| at(i, i)).collect();
        if let Some(i) = diagonal.iter().position(|&value| value <= 0.0) {
            bail!(
                "it is not positive definite: ({0}, {0}) is {1}",
                i + 1,
                diagonal[i]
            );
        }
        let (starts, columns, values) = matrix.into_raw_storage();
        let [starts, columns] =
            [starts, columns].map(|all| all.into_iter().map(|index| index as u32).collect());
        Ok(Self {
            starts,
            columns,
            values,
            diagonal,
        })
    }

    pub fn rows(&self) -> usize {
        self.diagonal.len()
    }

    pub fn times(&self, vector: &[f64]) -> Vec<f64> {
        let term = |i: u32| self.values[i as usize] * vector[self.columns[i as usize] as usize];
        self.starts
            .windows(2)
            .map(|row| (row[0]..row[1]).map(term).sum())
            .collect()
    }
}
