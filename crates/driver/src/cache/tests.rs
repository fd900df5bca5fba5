use std::convert::Infallible;
use std::os::unix::fs::PermissionsExt;
use std::time::Duration;

use super::*;

fn cache_in(folder: &Path) -> Cache {
    Cache {
        folder: Some(folder.into()),
        capacity: CAPACITY,
    }
}

fn key() -> CacheKey {
    CacheKey::of(&[b"source"])
}

/// What the cache returns when a build would give `fresh`.
fn get(cache: &Cache, key: CacheKey, fresh: &str) -> String {
    let Ok(bytes) = cache.get_or_build::<Infallible>(key, || Ok(fresh.into()));
    String::from_utf8(bytes).unwrap()
}

#[test]
fn an_entry_is_built_once() {
    let folder = tempfile::tempdir().unwrap();
    let cache = cache_in(&folder.path().join("new folder"));
    assert_eq!(get(&cache, key(), "first"), "first");
    assert_eq!(get(&cache, key(), "second"), "first");
    assert_eq!(
        get(&cache, CacheKey::of(&[b"sou", b"rce"]), "other"),
        "other"
    );
}

#[test]
fn a_failed_build_is_not_stored() {
    let folder = tempfile::tempdir().unwrap();
    let cache = cache_in(folder.path());
    assert_eq!(cache.get_or_build(key(), || Err("no")), Err("no"));
    assert_eq!(get(&cache, key(), "later"), "later");
}

#[test]
fn an_entry_cut_at_any_length_is_rebuilt() {
    let folder = tempfile::tempdir().unwrap();
    let cache = cache_in(folder.path());
    let path = folder.path().join(key().file_name());
    get(&cache, key(), "first");
    let whole = fs::read(&path).unwrap();
    for len in 0..whole.len() {
        fs::write(&path, &whole[..len]).unwrap();
        assert_eq!(get(&cache, key(), "rebuilt"), "rebuilt");
    }
    assert_eq!(get(&cache, key(), "again"), "rebuilt");
}

#[test]
fn an_entry_under_another_name_is_rebuilt() {
    let folder = tempfile::tempdir().unwrap();
    let cache = cache_in(folder.path());
    let other = CacheKey::of(&[b"other"]);
    get(&cache, key(), "first");
    let path = |key: CacheKey| folder.path().join(key.file_name());
    fs::rename(path(key()), path(other)).unwrap();
    assert_eq!(get(&cache, other, "rebuilt"), "rebuilt");
}

#[test]
fn what_others_can_write_is_not_loaded() {
    for (name, mode) in [(key().file_name(), 0o606), (String::new(), 0o770)] {
        let folder = tempfile::tempdir().unwrap();
        let cache = cache_in(folder.path());
        get(&cache, key(), "first");
        fs::set_permissions(folder.path().join(name), fs::Permissions::from_mode(mode)).unwrap();
        assert_eq!(get(&cache, key(), "rebuilt"), "rebuilt");
    }
}

#[test]
#[ignore = "needs root, to give a file to another user"]
fn what_another_user_owns_is_not_loaded() {
    for name in [key().file_name(), String::new()] {
        let folder = tempfile::tempdir().unwrap();
        let cache = cache_in(folder.path());
        get(&cache, key(), "first");
        std::os::unix::fs::chown(folder.path().join(name), Some(54321), None).unwrap();
        assert_eq!(get(&cache, key(), "rebuilt"), "rebuilt");
    }
}

#[test]
fn a_cache_that_cannot_be_written_still_gives_the_result() {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("file"), "").unwrap();
    let below_a_file = cache_in(&folder.path().join("file/cache"));
    assert_eq!(get(&below_a_file, key(), "built"), "built");

    fs::create_dir(folder.path().join(key().file_name())).unwrap();
    assert_eq!(get(&cache_in(folder.path()), key(), "built"), "built");
    assert_eq!(fs::read_dir(folder.path()).unwrap().count(), 2);
}

#[test]
fn concurrent_writers_never_show_half_an_entry() {
    let folder = tempfile::tempdir().unwrap();
    let cache = cache_in(folder.path());
    let payload = "x".repeat(2000);
    std::thread::scope(|scope| {
        for _ in 0..4 {
            scope.spawn(|| {
                for round in 0..20 {
                    assert_eq!(get(&cache, CacheKey::of(&[&[round]]), &payload), payload);
                }
            });
        }
    });
    assert_eq!(fs::read_dir(folder.path()).unwrap().count(), 20);
}

#[test]
fn the_oldest_entries_make_room_and_other_files_stay() {
    let folder = tempfile::tempdir().unwrap();
    let cache = Cache {
        capacity: 80,
        ..cache_in(folder.path())
    };
    fs::write(folder.path().join("mine.bin"), [0; 200]).unwrap();
    let keys = [0, 1, 2].map(|n| CacheKey::of(&[&[n]]));
    for (age, key) in (0..).zip(keys) {
        get(&cache, key, "first");
        let file = File::open(folder.path().join(key.file_name())).unwrap();
        let time = SystemTime::UNIX_EPOCH + Duration::from_secs(age);
        file.set_modified(time).unwrap();
    }
    let kept = keys.map(|key| folder.path().join(key.file_name()).exists());
    assert_eq!(kept, [false, true, true]);
    assert!(folder.path().join("mine.bin").exists());
}
