use crate::{Error, Preset, Target, target::MatrixMode};
use tilewright_ir::DType;

const FORMAT_1: &str = include_str!("format-1.toml");

#[test]
fn every_key_of_the_first_format_reaches_its_figure() {
    let target = Target::from_toml(FORMAT_1).unwrap();
    let chip = target.chip().unwrap();
    let (exchange, matrix, vector) = (&chip.exchange, &chip.matrix, &chip.vector);
    let mode = |depth, width, flops_per_cycle| MatrixMode { depth, width, flops_per_cycle };
    assert_eq!(target.name(), "Größe \"1\"");
    assert_eq!([chip.tiles, chip.tile_bytes, chip.reserved_bytes], [24, 131_072, 2048]);
    assert_eq!([chip.clock_hz, chip.host_bytes_per_second, chip.sync_cycles], [1.5e9, 32e9, 5.0]);
    assert_eq!(
        [exchange.bytes_per_cycle, exchange.phase_cycles, exchange.pair_speedup],
        [2.5, 7.0, 1.25]
    );
    assert_eq!((matrix.block_load_cycles, matrix.f32), (9.0, mode(4, 6, 48.0)));
    assert_eq!(
        [matrix.f16, matrix.f16_with_f32_partials],
        [mode(12, 20, 96.0), mode(10, 14, 56.0)]
    );
    assert_eq!([vector.workers, vector.bytes], [3, 16]);
    assert_eq!([vector.launch_cycles, vector.emulation_factor], [11.0, 8.0]);
    assert_eq!([vector.memory, vector.add, vector.divide, vector.sqrt], [1.5, 0.5, 13.0, 15.0]);
    assert_eq!([vector.exp, vector.log, vector.tanh, vector.series], [17.0, 19.0, 21.0, 23.0]);
}

#[test]
fn what_is_written_reads_back_the_same() {
    for target in
        Preset::ALL.map(Target::of).into_iter().chain([Target::from_toml(FORMAT_1).unwrap()])
    {
        assert_eq!(Target::from_toml(target.to_toml()).unwrap(), target);
    }
}

#[test]
fn a_written_file_needs_nothing_from_its_base() {
    let text = Target::of(Preset::Mk1).to_toml().replace("base = \"mk1\"", "base = \"tiny\"");
    assert_eq!(Target::from_toml(&text).unwrap().chip(), Target::of(Preset::Mk1).chip());
}

#[test]
fn what_is_left_out_comes_from_the_base() {
    let read = |text: &str| Target::from_toml(text).unwrap();
    assert_eq!(read("format = 1").chip(), Target::of(Preset::Mk2).chip());
    let halved = Target::of(Preset::Mk1).with_tiles(608).unwrap();
    assert_eq!(read("tiles = 608\nbase = 'mk1'\nformat = 1").chip(), halved.chip());
}

#[test]
fn a_figure_that_a_file_gives_is_not_refined_by_its_base() {
    let read = |text: &str| Target::from_toml(format!("format = 1\n{text}")).unwrap();
    let half = |text| read(text).chip().unwrap().vector_for(DType::F16);
    assert_eq!(
        [half("vector.cycles.exp = 17").exp, half("vector.cycles.exp = 17").sqrt],
        [17.0, 23.0]
    );
    assert_eq!(half("vector.cycles.exp = 17\nvector.factors.f16.exp = 2").exp, 34.0);

    let code = |text| read(text).chip().unwrap().code.operator_bytes;
    assert!(code("") > 0 && code("reserved_bytes = 9") == 0);
    assert_eq!(code("reserved_bytes = 9\ncode.operator_bytes = 5"), 5);
}

#[test]
fn a_file_from_a_windows_editor_reads_the_same() {
    let saved = format!("\u{feff}{}", FORMAT_1.replace('\n', "\r\n"));
    assert_eq!(Target::from_toml(&saved).unwrap(), Target::from_toml(FORMAT_1).unwrap());
}

#[test]
fn mistakes_are_named_with_their_line() {
    let deep = format!("format = 1\ntiles = {}", "[".repeat(100_000));
    let dotted = format!("format = 1\n{}b = 1", "a.".repeat(100_000));
    let long = "#".repeat(2 << 20);
    let cases = [
        ("", 1, "starts with `format = 1`"),
        ("chips = 4\nformat = 2", 2, "`format` 2 is newer than this release"),
        ("format = 0", 1, "`format` must be 1, not 0"),
        ("format = 1\n\ntile = 4", 3, "unknown key `tile`; expected format, name, base, chips,"),
        ("\u{feff}format = 1\r\n[vector]\r\nwrkers = 1", 3, "`vector.wrkers`; expected workers,"),
        ("format = 1\n[vector]\ntiles = 1", 3, "unknown key `vector.tiles`"),
        ("format = 1\n[exchang]", 2, "unknown key `exchang`"),
        ("format = 1\nexchange = 4", 2, "`exchange` must be a table, not 4"),
        ("format = 1\ntiles = 0", 2, "`tiles` must be a whole number from 1 to 65535, not 0"),
        ("format = 1\ntiles = 2.5", 2, "not 2.5"),
        ("format = 1\ntiles = 99999999999999999999", 2, "from 1 to 65535"),
        ("format = 1\ntile_bytes = '624 KiB'", 2, "not '624 KiB'"),
        ("format = 1\nclock_hz = nan", 2, "`clock_hz` must be a number from 1 to 1e18, not nan"),
        ("format = 1\nsync_cycles = -1", 2, "`sync_cycles` must be a number from 0"),
        ("format = 1\ntile_bytes = 4096", 2, "(4096) must be more than `reserved_bytes`"),
        (
            "format = 1\nbase = 'mk3'",
            2,
            "a preset (mk1, mk2, bow, c600, wormhole, tiny, host), not 'mk3'",
        ),
        ("format = 1\nbase = 'host'\ntiles = 2", 3, "has no `tiles`"),
        ("format = 1\nname = \"a\\nb\"", 2, "`name` must be one line"),
        ("format = 1\ntiles = 2\ntiles = 3", 3, "`tiles = 3`: duplicate key"),
        ("format = 1\ntiles = 1,472", 2, "bad TOML in `tiles = 1,472`"),
        ("format = 1\nio_tiles = 1472", 2, "`tiles` (1472) must be more than `io_tiles`"),
        ("format = 1\n[matrix.bf16]\ndepth = 4", 2, "give `depth`, `width` and `flops_per_cycle`"),
        ("format = 1\n[matrix.bool]", 2, "unknown key `matrix.bool`"),
        ("format = 1\nmatrix.multiply_as = 'f8'", 2, "add `[matrix.f8]`"),
        ("format = 1\nmatrix.multiply_as = 8", 2, "must be \"own\" or the name of a mode"),
        (&deep, 2, "bad TOML"),
        (&long, 1, "at most 1 MiB"),
    ];
    for (text, expected_line, expected) in cases {
        let Err(Error::TargetFile { line, cause }) = Target::from_toml(text) else {
            panic!("{text:.80} was accepted");
        };
        assert!(line == expected_line && cause.contains(expected), "line {line}: {cause}");
    }
    assert!(Target::from_toml(&dotted).is_err());
}

#[test]
fn a_changed_target_is_held_to_the_rules_of_a_file() {
    let cases = [
        (
            Target::of(Preset::Mk2).with_tiles(0),
            "`tiles` must be a whole number from 1 to 65535, not 0",
        ),
        (Target::of(Preset::Mk2).with_tiles(1 << 16), "from 1 to 65535, not 65536"),
        (
            Target::of(Preset::Mk2).with_tile_bytes(usize::MAX),
            "`tile_bytes` must be a whole number",
        ),
        (
            Target::of(Preset::Mk2).with_tile_bytes(1),
            "`tile_bytes` (1) must be more than `reserved_bytes`",
        ),
        (Target::of(Preset::Host).with_tiles(2), "`host` is no chip, so it has no `tiles`"),
    ];
    for (changed, expected) in cases {
        let Err(Error::InvalidTarget { cause }) = changed else { panic!("{expected}") };
        assert!(cause.contains(expected), "{cause}");
    }
}
