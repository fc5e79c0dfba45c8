//! The compile cache.

use std::fs;
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::process::Command;

fn check(cache: &Path) {
    let mut command = Command::new(env!("CARGO_BIN_EXE_tagfit"));
    let done = command
        .args(["check", "docs/examples/ecs.toml"])
        .current_dir(crate::root())
        .env("TAGFIT_CACHE_DIR", cache)
        .output();
    assert!(done.as_ref().unwrap().status.success(), "{done:?}");
}

fn entries(cache: &Path) -> Vec<PathBuf> {
    fs::read_dir(cache).unwrap().map(|entry| entry.unwrap().path()).collect()
}

#[test]
fn check_warms_it_and_a_damaged_entry_is_replaced() {
    let folder = tempfile::tempdir().unwrap();
    let cache = folder.path().join("cache");
    check(&cache);
    let [entry] = &entries(&cache)[..] else { panic!("one entry is expected") };
    let (good, first) = (fs::read(entry).unwrap(), entry.metadata().unwrap());
    assert_eq!((cache.metadata().unwrap().mode() & 0o777, first.mode() & 0o777), (0o700, 0o600));
    check(&cache);
    assert_eq!(entry.metadata().unwrap().ino(), first.ino());

    let mut flipped = good.clone();
    flipped[good.len() / 2] ^= 1;
    for damaged in [&flipped[..], &good[..good.len() / 2], &[]] {
        fs::write(entry, damaged).unwrap();
        check(&cache);
        assert!(fs::read(entry).unwrap() == good);
    }
}

#[test]
fn a_folder_that_others_can_write_is_not_used() {
    let folder = tempfile::tempdir().unwrap();
    fs::set_permissions(&folder, fs::Permissions::from_mode(0o777)).unwrap();
    check(folder.path());
    assert!(entries(folder.path()).is_empty());
    check(Path::new("/dev/null/cache"));
}

#[test]
fn racing_processes_and_a_killed_writer_leave_one_good_entry() {
    let folder = tempfile::tempdir().unwrap();
    let cache = folder.path().join("cache");
    fs::create_dir(&cache).unwrap();
    fs::set_permissions(&cache, fs::Permissions::from_mode(0o700)).unwrap();
    let left = fs::File::create(cache.join(".tmpA1b2C3.partial")).unwrap();
    left.set_modified(std::time::SystemTime::UNIX_EPOCH).unwrap();
    std::thread::scope(|threads| (0..3).for_each(|_| drop(threads.spawn(|| check(&cache)))));
    let [entry] = &entries(&cache)[..] else { panic!("{:?}", entries(&cache)) };
    let written = entry.metadata().unwrap().ino();
    check(&cache);
    assert_eq!(entry.metadata().unwrap().ino(), written);
}

#[test]
fn the_entries_used_longest_ago_go() {
    let folder = tempfile::tempdir().unwrap();
    fs::set_permissions(&folder, fs::Permissions::from_mode(0o700)).unwrap();
    let paths = [1, 2].map(|age| {
        let path = folder.path().join(format!("{age:064x}-0.cwasm"));
        let sparse = fs::File::create(&path).unwrap();
        sparse.set_len(700 << 20).unwrap();
        sparse.set_modified(std::time::SystemTime::now() - std::time::Duration::from_secs(age * 1000)).unwrap();
        path
    });
    check(folder.path());
    assert_eq!(paths.map(|path| path.exists()), [true, false]);
}

#[test]
fn a_disk_that_takes_no_more_fails_nothing() {
    let folder = tempfile::tempdir().unwrap();
    let script = "ulimit -f 1024; exec \"$0\" resolve --tag hw/cpu=1";
    let done = Command::new("sh")
        .args(["-c", script, env!("CARGO_BIN_EXE_tagfit")])
        .env("TAGFIT_CACHE_DIR", folder.path().join("c"))
        .output()
        .unwrap();
    assert!(done.status.success() && entries(&folder.path().join("c")).is_empty(), "{done:?}");
}
