//! Runs the pipeline, with `--check`, on files as people have them.

use std::ffi::OsStr;
use std::fs;
use std::path::Path;

use image::codecs::jpeg::JpegEncoder;
use image::{DynamicImage, GrayImage, ImageEncoder, ImageFormat, Luma, Rgba, RgbaImage};
use tempfile::tempdir;

use super::*;

/// Runs the command line, and returns the failures that it reported.
async fn pipeline(arguments: &[&dyn AsRef<OsStr>], out: &Path) -> Vec<String> {
    async_ze::testing::enforce_strict();
    let mut line = ["pipeline", "--check", "--out"].map(OsStr::new).to_vec();
    line.push(out.as_os_str());
    line.extend(arguments.iter().map(|argument| argument.as_ref()));
    run(Options::parse_from(line)).await.unwrap()
}

fn pattern(width: u32, height: u32) -> DynamicImage {
    let pixel = |x: u32, y: u32| Rgba([x * y, x * 7, y * y / 3, 255 - x].map(|value| value as u8));
    RgbaImage::from_fn(width, height, |x, y| pixel(x % 256, y)).into()
}

/// Saves a pattern whose width tells it from the others.
fn photo(path: &Path, width: u32, format: ImageFormat) {
    pattern(width, 9)
        .into_rgb8()
        .save_with_format(path, format)
        .unwrap();
}

/// The names of a folder's images, sorted, with their widths.
fn widths(folder: &Path) -> String {
    let describe = |entry: fs::DirEntry| {
        let (width, _) = image::image_dimensions(entry.path()).unwrap();
        format!("{}:{width}", entry.file_name().display())
    };
    let mut images: Vec<_> = folder.read_dir().unwrap().flatten().map(describe).collect();
    images.sort();
    images.join(" ")
}

#[tokio::test]
async fn without_input_it_renders_frames() {
    let out = tempdir().unwrap();
    assert!(pipeline(&[&"--frames", &"1"], out.path()).await.is_empty());
    let frame = image::open(out.path().join("frame-000.png"))
        .unwrap()
        .into_luma8();
    assert!(frame.contains(&0) && frame.contains(&255));
}

#[tokio::test]
async fn a_step_gives_the_edge_that_the_formulas_say() {
    let (folder, out) = (tempdir().unwrap(), tempdir().unwrap());
    let step = GrayImage::from_fn(12, 3, |x, _| Luma([if x < 6 { 0 } else { 32 }]));
    step.save(folder.path().join("step.png")).unwrap();
    assert!(pipeline(&[&folder.path()], out.path()).await.is_empty());
    // Blurred, the step is 0 2 10 22 30 32, so its gradients are 8, 40 and 80, two columns each.
    let row = [0, 0, 0, 85, 170, 255, 255, 170, 85, 0, 0, 0];
    let edges = image::open(out.path().join("step.png")).unwrap();
    assert_eq!(edges.as_bytes(), row.repeat(3));
}

#[tokio::test]
async fn every_pixel_format_and_awkward_size_matches_the_reference() {
    let (folder, out) = (tempdir().unwrap(), tempdir().unwrap());
    let images: [(_, DynamicImage); 6] = [
        ("alpha", pattern(211, 97)),
        ("column", pattern(1, 70).into_rgb8().into()),
        ("deep", pattern(33, 17).into_rgba16().into()),
        ("dot", pattern(1, 1)),
        ("grey", pattern(16, 16).into_luma8().into()),
        ("row", pattern(1031, 1).into_luma_alpha16().into()),
    ];
    for (name, image) in images {
        image
            .save(folder.path().join(name).with_extension("png"))
            .unwrap();
    }
    assert!(pipeline(&[&folder.path()], out.path()).await.is_empty());
    let all = "alpha.png:211 column.png:1 deep.png:33 dot.png:1 grey.png:16 row.png:1031";
    assert_eq!(widths(out.path()), all);
}

#[tokio::test]
async fn a_folder_yields_its_images_whatever_they_are_called() {
    let (folder, out) = (tempdir().unwrap(), tempdir().unwrap());
    let at = |name| folder.path().join(name);
    photo(&at("IMG 1.JPG"), 1, ImageFormat::Jpeg);
    photo(&at("bare"), 2, ImageFormat::Png);
    photo(&at("liar.png"), 3, ImageFormat::Jpeg);
    photo(&at("v1.2.jpeg"), 4, ImageFormat::Jpeg);
    fs::write(at("notes.txt"), "not an image").unwrap();
    fs::write(at("._IMG 1.JPG"), "what macOS leaves behind").unwrap();
    fs::create_dir(at("album.png")).unwrap();
    assert!(pipeline(&[&folder.path()], out.path()).await.is_empty());
    assert_eq!(
        widths(out.path()),
        "IMG 1.png:1 bare.png:2 liar.png:3 v1.2.png:4"
    );
}

#[tokio::test]
async fn a_photograph_taken_sideways_comes_out_upright() {
    let (folder, out) = (tempdir().unwrap(), tempdir().unwrap());
    // TIFF data with one entry: orientation (0x112) is 6, a quarter turn.
    let exif = b"MM\0*\0\0\0\x08\0\x01\x01\x12\0\x03\0\0\0\x01\0\x06\0\0\0\0\0\0";
    let mut encoder = JpegEncoder::new(fs::File::create(folder.path().join("a.jpg")).unwrap());
    encoder.set_exif_metadata(exif.to_vec()).unwrap();
    pattern(40, 24)
        .into_rgb8()
        .write_with_encoder(encoder)
        .unwrap();
    assert!(pipeline(&[&folder.path()], out.path()).await.is_empty());
    assert_eq!(widths(out.path()), "a.png:24");
}

#[tokio::test]
async fn bad_inputs_are_named_and_the_others_finish() {
    let (folder, out) = (tempdir().unwrap(), tempdir().unwrap());
    let at = |name| folder.path().join(name);
    photo(&at("good.png"), 5, ImageFormat::Png);
    fs::write(at("cut.png"), &fs::read(at("good.png")).unwrap()[..60]).unwrap();
    fs::write(at("notes.txt"), "not an image").unwrap();
    fs::create_dir(at("empty")).unwrap();
    // A comment that holds an end marker, as a thumbnail would, and then a JPEG without its own.
    photo(&at("half.jpg"), 200, ImageFormat::Jpeg);
    let whole = fs::read(at("half.jpg")).unwrap();
    let parts = [
        b"\xff\xd8\xff\xfe\0\x04\xff\xd9",
        &whole[2..whole.len() - 50],
    ];
    fs::write(at("half.jpg"), parts.concat()).unwrap();
    // A JPEG's frame header has its height and width five bytes in.
    photo(&at("huge.jpg"), 5, ImageFormat::Jpeg);
    let mut huge = fs::read(at("huge.jpg")).unwrap();
    let frame = huge
        .windows(2)
        .position(|marker| marker == [0xff, 0xc0])
        .unwrap();
    huge[frame + 5..][..4].fill(0xf0);
    fs::write(at("huge.jpg"), huge).unwrap();

    let (missing, notes, empty) = (at("missing.png"), at("notes.txt"), at("empty"));
    let failures = pipeline(&[&folder.path(), &missing, &notes, &empty], out.path()).await;
    for report in [
        "cut.png: ",
        "half.jpg: the file is cut short",
        "missing.png: ",
        "notes.txt: not a PNG, JPEG, ",
        "empty: there is no PNG, JPEG, ",
        "huge.jpg: 61680 x 61680 is more than the limit",
    ] {
        assert!(
            failures.iter().any(|failure| failure.contains(report)),
            "{failures:#?}"
        );
    }
    assert_eq!(widths(out.path()), "good.png:5");
}

#[tokio::test]
async fn inputs_with_one_stem_each_get_a_result() {
    let (folder, out) = (tempdir().unwrap(), tempdir().unwrap());
    let [a, b, c, d] =
        ["cat.png", "cat.jpg", "CAT.jpeg", "cat-2.png"].map(|n| folder.path().join(n));
    for (path, width) in [(&a, 1), (&b, 2), (&c, 3), (&d, 4)] {
        photo(path, width, ImageFormat::Png);
    }
    assert!(pipeline(&[&a, &b, &c, &d, &a], out.path()).await.is_empty());
    assert_eq!(
        widths(out.path()),
        "CAT-4.png:3 cat-2.png:4 cat-3.png:2 cat.png:1"
    );
}

#[tokio::test]
async fn writing_into_the_input_folder_keeps_the_inputs() {
    let folder = tempdir().unwrap();
    let input = folder.path().join("cat.png");
    photo(&input, 6, ImageFormat::Png);
    let before = fs::read(&input).unwrap();
    assert!(
        pipeline(&[&folder.path()], &folder.path().join("."))
            .await
            .is_empty()
    );
    assert_eq!(fs::read(&input).unwrap(), before);
    assert_eq!(widths(folder.path()), "cat-2.png:6 cat.png:6");
}

#[cfg(unix)]
#[tokio::test]
async fn links_between_the_folders_do_not_lead_to_an_input_being_overwritten() {
    let (folder, out) = (tempdir().unwrap(), tempdir().unwrap());
    let originals = [(&folder, "a.png"), (&folder, "b.png"), (&out, "c.png")];
    let [a, b, c] = originals.map(|(folder, name)| folder.path().join(name));
    for path in [&a, &b, &c] {
        photo(path, 7, ImageFormat::Png);
    }
    let before = fs::read(&a).unwrap();
    fs::hard_link(&a, out.path().join("a.png")).unwrap();
    std::os::unix::fs::symlink(&b, out.path().join("b.png")).unwrap();
    std::os::unix::fs::symlink(&c, folder.path().join("c.png")).unwrap();
    assert!(pipeline(&[&folder.path()], out.path()).await.is_empty());
    for path in [&a, &b, &c] {
        assert_eq!(fs::read(path).unwrap(), before, "{}", path.display());
    }
}

#[tokio::test]
async fn a_file_beside_an_input_is_never_replaced() {
    let folder = tempdir().unwrap();
    let at = |name| folder.path().join(name);
    photo(&at("photo.jpg"), 1, ImageFormat::Jpeg);
    photo(&at("photo.png"), 2, ImageFormat::Png);
    photo(&at("photo-2.png"), 3, ImageFormat::Png);
    assert!(
        pipeline(&[&at("photo.jpg")], folder.path())
            .await
            .is_empty()
    );
    assert_eq!(
        widths(folder.path()),
        "photo-2.png:3 photo-3.png:1 photo.jpg:1 photo.png:2"
    );
}

#[cfg(unix)]
#[tokio::test]
async fn a_link_on_the_way_to_an_input_is_never_replaced() {
    let [first, out, last] = [(); 3].map(|()| tempdir().unwrap());
    let [input, between, original] = [&first, &out, &last].map(|at| at.path().join("a.png"));
    photo(&original, 7, ImageFormat::Png);
    std::os::unix::fs::symlink(&original, &between).unwrap();
    std::os::unix::fs::symlink(&between, &input).unwrap();
    assert!(pipeline(&[&input], out.path()).await.is_empty());
    assert_eq!(fs::read(input).unwrap(), fs::read(original).unwrap());
}

#[tokio::test]
async fn a_second_run_replaces_the_results_in_a_folder_of_their_own() {
    let folder = tempdir().unwrap();
    let out = folder.path().join("edges");
    for width in [4, 5] {
        photo(&folder.path().join("cat.jpg"), width, ImageFormat::Jpeg);
        assert!(pipeline(&[&folder.path()], &out).await.is_empty());
        assert_eq!(widths(&out), format!("cat.png:{width}"));
    }
}

#[tokio::test]
async fn the_usual_formats_are_read_by_name_or_by_content() {
    use ImageFormat::{Bmp, Gif, Pnm, Tiff, WebP};
    for (format, name) in [
        (Bmp, "a.bmp"),
        (Gif, "a.gif"),
        (Pnm, "a.ppm"),
        (Tiff, "a.TIF"),
        (WebP, "a.webp"),
    ] {
        let (folder, out) = (tempdir().unwrap(), tempdir().unwrap());
        photo(&folder.path().join(name), 3, format);
        fs::copy(folder.path().join(name), folder.path().join("bare")).unwrap();
        let failures = pipeline(&[&folder.path()], out.path()).await;
        assert!(failures.is_empty(), "{failures:?}");
        assert_eq!(widths(out.path()), "a.png:3 bare.png:3");
    }
}

/// Runs on a folder with one image and four entries that are skipped.
#[cfg(unix)]
#[tokio::main(flavor = "current_thread")]
async fn run_on_a_mixed_folder() {
    let (folder, out) = (tempdir().unwrap(), tempdir().unwrap());
    let at = |name| folder.path().join(name);
    photo(&at("good.png"), 5, ImageFormat::Png);
    photo(&at(".hidden.png"), 5, ImageFormat::Png);
    fs::write(at("phone.heic"), "\0\0\0\x18ftypheic").unwrap();
    fs::write(at("cars.txt"), "BMW starts as a bitmap does").unwrap();
    fs::create_dir(at("album")).unwrap();
    assert!(pipeline(&[&folder.path()], out.path()).await.is_empty());
    assert_eq!(widths(out.path()), "good.png:5");
}

#[cfg(unix)]
#[test]
fn each_file_that_is_skipped_is_named_with_the_reason() {
    let errors = child::errors_of(run_on_a_mixed_folder);
    for line in [
        ".hidden.png: it is hidden",
        "album: it is a folder",
        "cars.txt: not a PNG",
        "phone.heic: not a PNG",
    ] {
        assert!(errors.contains(line), "{errors}");
    }
    assert!(!errors.contains("good.png"), "{errors}");
}

#[cfg(unix)]
#[test]
fn a_closed_pipe_does_not_stop_the_work() {
    child::with_closed_pipes(run_on_a_mixed_folder);
}
