//! Rows from a CSV file. Each distinct key gets the next number.

use std::collections::HashMap;
use std::fs::File;
use std::io::{self, BufReader, Chain, Cursor, Read};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use csv::{ByteRecord, Reader, ReaderBuilder, Trim};
use encoding_rs_io::{DecodeReaderBytes, DecodeReaderBytesBuilder};

use crate::Options;
use crate::rows::{Chunk, Source};

/// How much of a file its delimiter is guessed from.
const HEADER_BYTES: u64 = 1 << 16;

type Decoded = DecodeReaderBytes<File, Vec<u8>>;

pub fn delimiter(text: &str) -> Result<u8, &'static str> {
    match text.as_bytes() {
        b"tab" | b"\\t" => Ok(b'\t'),
        [byte] if !b"\"\r\n".contains(byte) => Ok(*byte),
        _ => Err("it must be one ASCII character other than a quote, or `tab`"),
    }
}

pub struct CsvFile {
    path: PathBuf,
    bytes: u64,
    reader: Reader<Chain<Cursor<Vec<u8>>, Decoded>>,
    header: Vec<String>,
    key: usize,
    value: usize,
    /// A key is its bytes, so that two in another encoding than UTF-8 stay apart.
    numbers: HashMap<Box<[u8]>, u32>,
    names: Vec<String>,
}

fn text(field: &[u8]) -> String {
    String::from_utf8_lossy(field).into_owned()
}

fn is_blank(record: &ByteRecord) -> bool {
    record.iter().all(<[u8]>::is_empty)
}

/// The file's bytes, or its text as UTF-8 if it starts with a byte order mark.
fn decode(path: &Path) -> io::Result<Decoded> {
    let mut builder = DecodeReaderBytesBuilder::new();
    Ok(builder
        .utf8_passthru(true)
        .strip_bom(true)
        .build(File::open(path)?))
}

fn reader<R: Read>(delimiter: u8, from: R) -> Reader<R> {
    let mut builder = ReaderBuilder::new();
    builder
        .delimiter(delimiter)
        .has_headers(false)
        .flexible(true)
        .trim(Trim::All)
        .from_reader(from)
}

/// The first row with text in two fields. What stands above it is a title.
fn read_header(reader: &mut Reader<impl Read>) -> csv::Result<Option<ByteRecord>> {
    let is_header =
        |record: &ByteRecord| record.iter().filter(|field| !field.is_empty()).count() > 1;
    reader
        .byte_records()
        .find(|record| record.as_ref().map_or(true, is_header))
        .transpose()
}

/// The usual delimiter that gives the earliest header.
fn guess_delimiter(start: &[u8]) -> Result<u8> {
    let header_at = |delimiter| {
        Some((
            read_header(&mut reader(delimiter, start))
                .ok()??
                .position()?
                .record(),
            delimiter,
        ))
    };
    let mut found: Vec<_> = b",;\t|".iter().copied().filter_map(header_at).collect();
    found.sort_unstable();
    match found[..] {
        [(row, one), (other_row, other), ..] if row == other_row => {
            let [one, other] = [one, other].map(char::from);
            bail!("its first row has both {one:?} and {other:?}; name one with --delimiter")
        }
        [(_, delimiter), ..] => Ok(delimiter),
        [] => bail!(
            "it has no row that names two columns or more; --delimiter names what separates them"
        ),
    }
}

impl CsvFile {
    pub fn open(path: &Path, options: &Options) -> Result<Self> {
        let (mut decoded, bytes, mut start) = (decode(path)?, path.metadata()?.len(), Vec::new());
        decoded
            .by_ref()
            .take(HEADER_BYTES)
            .read_to_end(&mut start)?;
        let delimiter = options
            .delimiter
            .map_or_else(|| guess_delimiter(&start), Ok)?;
        let mut reader = reader(delimiter, Cursor::new(start).chain(decoded));
        let record =
            read_header(&mut reader)?.context("it has no row that names two columns or more")?;
        let (line, mut header) = (
            line_of(path, &record),
            record.iter().map(text).collect::<Vec<_>>(),
        );
        while header.pop_if(|name| name.is_empty()).is_some() {}
        let find = |wanted: &Option<String>, default| {
            let Some(wanted) = wanted else {
                return Ok(default);
            };
            let mut found = (0..header.len())
                .filter(|at| header[*at].to_lowercase() == wanted.trim().to_lowercase());
            match (found.next(), found.next()) {
                (Some(at), None) => Ok(at),
                (None, _) => bail!("line {line} has no column {wanted:?}, only {header:?}"),
                _ => bail!("line {line} has more than one column {wanted:?}"),
            }
        };
        let (key, value) = (
            find(&options.key, 0)?,
            find(&options.value, header.len() - 1)?,
        );
        ensure!(
            options.value.is_some() || number(header[value].as_bytes()).is_none(),
            "line {line} must name the columns, and has the number {}; if that is a name, pass it to --value",
            header[value]
        );
        Ok(Self {
            path: path.to_owned(),
            bytes,
            reader,
            header,
            key,
            value,
            numbers: HashMap::new(),
            names: Vec::new(),
        })
    }

    /// The key and the value, which is NaN if there is none.
    fn row(&mut self, record: &ByteRecord) -> Result<(u32, f64)> {
        let (fields, columns) = (record.len(), self.header.len());
        ensure!(
            fields > self.key.max(self.value) && record.iter().skip(columns).all(<[u8]>::is_empty),
            "it has {fields} fields, and there are {columns} columns"
        );
        let (key, value) = (&record[self.key], &record[self.value]);
        let value = if value.is_empty() { Some(f64::NAN) } else { number(value) }.with_context(|| {
            let (name, found) = (&self.header[self.value], text(value));
            format!("column {name:?} has {found:?}, which is not a number like -1234.5; --value names another column")
        })?;
        if let Some(known) = self.numbers.get(key) {
            return Ok((*known, value));
        }
        let next = u32::try_from(self.names.len()).context("there are too many keys")?;
        self.numbers.insert(key.into(), next);
        self.names.push(text(key));
        Ok((next, value))
    }
}

fn number(field: &[u8]) -> Option<f64> {
    str::from_utf8(field)
        .ok()?
        .parse()
        .ok()
        .filter(|number: &f64| number.is_finite())
}

/// The position that `csv` gives a record is before the line ends that it has skipped to get there.
/// So this counts again, unless the file is a pipe.
fn line_of(path: &Path, record: &ByteRecord) -> u64 {
    let start = record.position().expect("it has been read");
    let Some(Ok(decoded)) = path.is_file().then(|| decode(path)) else {
        return start.line();
    };
    let (mut line, mut last) = (1, 0);
    for (at, byte) in (0..).zip(BufReader::new(decoded).bytes().map_while(Result::ok)) {
        match byte {
            b'\n' if last == b'\r' => {}
            b'\n' | b'\r' => line += 1,
            _ if at >= start.byte() => break,
            _ => {}
        }
        last = byte;
    }
    line
}

impl Source for CsvFile {
    fn next(&mut self, most: usize) -> Result<Chunk> {
        let (mut chunk, mut record) = (Chunk::default(), ByteRecord::new());
        while chunk.keys.len() < most
            && (self.reader.read_byte_record(&mut record))
                .with_context(|| self.path.display().to_string())?
        {
            if !is_blank(&record) {
                let row = self.row(&record);
                let (key, value) = row.with_context(|| {
                    format!(
                        "{}: line {}",
                        self.path.display(),
                        line_of(&self.path, &record)
                    )
                })?;
                chunk.keys.push(key);
                chunk.values.push(value);
            }
        }
        chunk.key_bound = self.names.len();
        Ok(chunk)
    }

    fn progress(&self) -> (u64, u64) {
        (self.reader.position().byte(), self.bytes)
    }

    fn name(&self, key: u32) -> String {
        self.names[key as usize].clone()
    }

    fn columns(&self) -> [&str; 2] {
        [&self.header[self.key], &self.header[self.value]]
    }
}
