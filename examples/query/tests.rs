//! Runs the query on files as people have them.

use async_ze::testing::{self, Personality, TestDriver};

use super::*;

const SALES: &str =
    "shop,day,amount\nNorth,1,2.5\nSouth,1,-4\nEast,2,1\nNorth,2,\nEast,3,7\nWest,3,0.25\n";

async fn query_on(device: &Device, arguments: &[&str]) -> Result<Vec<(String, u64, f64)>> {
    let options = Options::try_parse_from([&["query", "--check"], arguments].concat())?;
    let lines = run(options, device).await?;
    Ok(lines
        .into_iter()
        .map(|line| (line.key, line.rows, line.sum))
        .collect())
}

async fn query(content: impl AsRef<[u8]>, arguments: &[&str]) -> Result<Vec<(String, u64, f64)>> {
    let file = tempfile::NamedTempFile::new()?;
    std::fs::write(&file, content)?;
    query_on(
        &Device::best()?,
        &[&[file.path().to_str().unwrap()], arguments].concat(),
    )
    .await
}

fn lines(all: &[(&str, u64, f64)]) -> Vec<(String, u64, f64)> {
    all.iter()
        .map(|&(key, rows, sum)| (key.into(), rows, sum))
        .collect()
}

#[tokio::test]
async fn made_up_rows_give_what_plain_rust_does_with_or_without_doubles() {
    let driver = TestDriver::builder()
        .personality(Personality::Arc)
        .build()
        .unwrap();
    let single = testing::platform(&driver)
        .unwrap()
        .devices()
        .unwrap()
        .remove(0);
    for device in [Device::best().unwrap(), single] {
        let best = query_on(&device, &["--rows", "100001", "--chunk", "30000"])
            .await
            .unwrap();
        assert_eq!(best.len(), 10);
    }
}

#[tokio::test]
async fn the_options_choose_the_columns_the_rows_and_the_keys() {
    let all = [
        ("East", 2, 8.0),
        ("North", 1, 2.5),
        ("West", 1, 0.25),
        ("South", 1, -4.0),
    ];
    for (arguments, expected) in [
        (&[][..], &all[..3]),
        (&["--chunk", "1", "--above", "-inf"], &all),
        (&["--top", "1"], &all[..1]),
        (&["--top", "0"], &[]),
        (&["--above", "7"], &[]),
        (
            &["--key", "Day", "--above", "1"],
            &[("3", 1, 7.0), ("1", 1, 2.5)],
        ),
        (
            &["--value", "day", "--above", "2"],
            &[("East", 1, 3.0), ("West", 1, 3.0)],
        ),
    ] {
        assert_eq!(
            query(SALES, arguments).await.unwrap(),
            lines(expected),
            "{arguments:?}"
        );
    }
    assert_eq!(query("shop,amount\n", &[]).await.unwrap(), []);
}

#[tokio::test]
async fn a_file_is_read_however_it_was_saved() {
    let windows = format!("\u{feff}{}", SALES.replace('\n', "\r\n"));
    let wide: Vec<u8> = windows.encode_utf16().flat_map(u16::to_le_bytes).collect();
    let loose = format!(
        ",,\n{}\n\n,,,\n",
        SALES
            .replace(',', " , ")
            .replace('\n', ",\n")
            .replace("East ", "\"East\"")
    );
    let expected = query(SALES, &[]).await.unwrap();
    for content in [
        windows.into_bytes(),
        wide,
        loose.into_bytes(),
        format!("Sales\nsep=;\n{}", SALES.replace(',', ";")).into_bytes(),
        SALES.replace(',', "\t").replace('\n', "\r").into_bytes(),
    ] {
        assert_eq!(
            query(&content, &["--value", "amount"]).await.unwrap(),
            expected
        );
    }
    let named = query(SALES.replace(',', ":"), &["--delimiter", ":"]).await;
    assert_eq!(named.unwrap(), expected);
}

#[tokio::test]
async fn a_bad_row_is_reported_with_its_line() {
    for (content, words) in [
        ("k,v\na,1\n\nb,x\n", "line 4: column \"v\" has \"x\""),
        (
            "k,v\r\na,1\r\n\r\nb,inf\r\n",
            "line 4: column \"v\" has \"inf\"",
        ),
        (
            "k,v\n\"a\nb\",1\nc,\"1,5\"\n",
            "line 4: column \"v\" has \"1,5\"",
        ),
        (
            "k,v\na,1,5\n",
            "line 2: it has 3 fields, and there are 2 columns",
        ),
        ("k,v\na,1\nb", "line 3: it has 1 fields"),
        ("k:v\na:1\n", "--delimiter"),
        ("k;v, net\na;1,5\n", "both ',' and ';'"),
        ("a,1\nb,2\n", "line 1 must name the columns"),
        ("", "no row that names two columns"),
        ("k,v\na,1e308\na,1e308\n", "too large"),
    ] {
        let error = format!("{:#}", query(content, &["--chunk", "1"]).await.unwrap_err());
        assert!(error.contains(words), "{error}");
    }
    let error = format!("{:#}", query(SALES, &["--key", "town"]).await.unwrap_err());
    assert!(
        error.contains("no column \"town\", only [\"shop\", \"day\", \"amount\"]"),
        "{error}"
    );
}
