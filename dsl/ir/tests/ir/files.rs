//! Writing files. The command line's tests have what needs a process of its own.

use std::{fs, thread};
use tilewright_ir::file::{self, Destination, Drafts};

#[test]
fn a_write_removes_neither_a_draft_in_use_nor_a_file_of_the_users() {
    let folder = tempfile::tempdir().unwrap();
    let names = ["slow", "quick", ".tilewright-notes.part", "slow.part"];
    let [slow, quick, own @ ..] = names.map(|name| folder.path().join(name));
    own.iter().for_each(|path| fs::write(path, "mine").unwrap());
    let mut drafts = Drafts::default();
    drafts.add(&Destination::of(&slow).unwrap(), &[b"sl", b"ow"]).unwrap();
    file::replace_with_parts(&quick, &[b"quick"]).unwrap();
    drafts.commit().unwrap();
    assert_eq!(fs::read(slow).unwrap(), b"slow");
    assert_eq!(fs::read_dir(&folder).unwrap().count(), names.len());
}

#[test]
fn writers_of_one_file_all_succeed_and_one_of_them_wins() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("shared");
    thread::scope(|scope| {
        for byte in 0..4 {
            let path = &path;
            let write = move || file::replace_with_parts(path, &[&[byte; 9], &[byte; 9]]).unwrap();
            scope.spawn(move || (0..25).for_each(|_| write()));
        }
    });
    let found = fs::read(&path).unwrap();
    assert_eq!(found, [found[0]; 18]);
    assert_eq!(fs::read_dir(&folder).unwrap().count(), 1);
}
