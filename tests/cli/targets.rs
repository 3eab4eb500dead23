//! `targets`, and target files.

use crate::harness::{Folder, doubling};
use tilewright::Target;

#[test]
fn every_preset_is_listed_and_prints_as_a_file_that_loads_to_it() {
    let folder = Folder::new();
    let list = folder.succeeds("targets");
    for preset in Target::presets() {
        let name = preset.name();
        assert!(list.lines().any(|line| line.starts_with(name)), "{list}");
        folder.write("chip.toml", folder.succeeds(&format!("targets {name}")));
        assert_eq!(Target::open(folder.path("chip.toml")).unwrap(), preset);
    }
}

#[test]
fn an_edited_preset_takes_effect() {
    let folder = doubling();
    let edited = folder.succeeds("targets mk2").replace("tiles = 1472", "tiles = 7");
    folder.write("chip.toml", format!("\u{feff}{}", edited.replace('\n', "\r\n")));
    let report = folder.succeeds("profile model.txtpb --dim n=2 --target chip.toml");
    assert!(report.starts_with("target   mk2: 7 tiles of 624.0 KiB"), "{report}");
}

#[test]
fn a_bad_file_is_refused_with_its_name_and_line() {
    let folder = doubling();
    folder.write("typo.toml", "format = 1\n\ntils = 4\n");
    folder.fails(1, "run model.txtpb --target typo.toml", "typo.toml, line 3: unknown key `tils`");
    folder.write("latin.toml", b"format = 1\nname = 'caf\xe9'\n");
    folder.fails(1, "targets latin.toml", "latin.toml, line 2: this is not UTF-8");
    folder.write("old.toml", "format = 1\rtiles = 4\r");
    folder.fails(1, "targets old.toml", r"`format = 1\rtiles = 4`: carriage return");
    folder.write("pasted.toml", "format =\u{a0}1");
    folder.fails(1, "targets pasted.toml", r"`format =\u00a01`");
    folder.fails(1, "profile model.txtpb --target absent.toml", "absent.toml");
}

#[test]
fn extreme_figures_still_give_the_numbers_or_an_error() {
    let least = "tiles = 1\nreserved_bytes = 1\nclock_hz = 1e18\nhost_bytes_per_second = 1e3
        exchange.bytes_per_cycle = 0.001\nvector.bytes = 1\nvector.workers = 4096";
    let most = "tiles = 65535\ntile_bytes = 1099511627776\nclock_hz = 1\nsync_cycles = 0
        exchange.phase_cycles = 0\nvector.launch_cycles = 0\nvector.bytes = 4096
        vector.cycles = { memory = 0, add = 0 }";
    let folder = doubling();
    let expected = folder.succeeds("run model.txtpb --input x=f32.npy");
    for figures in [least, most] {
        folder.write("chip.toml", format!("format = 1\n{figures}"));
        folder.succeeds("profile model.txtpb --dim n=2 --target chip.toml --html a --trace b");
        assert_eq!(
            folder.succeeds("run model.txtpb --input x=f32.npy --target chip.toml"),
            expected
        );
    }
    // 4,800 bytes at one a second are 5e21 cycles, which are not to be reported as 2^64.
    folder.write("chip.toml", "format = 1\nclock_hz = 1e18\nhost_bytes_per_second = 1");
    folder.fails(1, "profile model.txtpb --dim n=100 --target chip.toml", "2^64 cycles or more");
    folder.write("chip.toml", "format = 1\ntile_bytes = 1\nreserved_bytes = 0");
    folder.fails(1, "run model.txtpb --input x=f32.npy --target chip.toml", "does not fit");
}
