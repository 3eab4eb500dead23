//! Targets as TOML.

use super::{
    chip::{Chip, Code, Conflict},
    keys::{Figure, KEYS, Key},
    preset::Preset,
};
use std::ops::Range;
use tilewright_ir::Printable;
use toml::{
    Spanned,
    de::{DeTable, DeValue},
};

/// The version that is written, and the newest that is read.
const FORMAT: u32 = 1;
/// A longer text is refused.
pub const MAX_BYTES: usize = 1 << 20;
/// The keys that are not figures of a chip.
const HEADER: [&str; 3] = ["format", "name", "base"];

pub(super) struct Contents {
    pub name: String,
    pub base: Preset,
    pub chip: Option<Chip>,
}

pub(super) struct Fault {
    pub line: usize,
    pub reason: String,
}

pub(super) fn write(name: &str, base: Preset, chip: Option<&Chip>) -> String {
    // A name has no control characters, so its JSON string is a TOML string too.
    let (name, base) = (Printable(nojson::Json(name)), base.name());
    let mut lines = vec![
        "# A tilewright target. Only `format` is required.".to_owned(),
        format!("format = {FORMAT}"),
        format!("name = {name}"),
        commented(format!("base = \"{base}\""), "the preset that supplies what is left out"),
    ];
    if let Some(chip) = chip {
        let (mut open_table, mut copy) = ("", chip.clone());
        lines.push(String::new());
        for key in KEYS.iter().filter(|key| key.is_in(chip)) {
            let (table, name) = key.table_and_name();
            if std::mem::replace(&mut open_table, table) != table {
                lines.push(format!("\n[{table}]"));
            }
            let value = key.text(&mut copy);
            lines.push(commented(format!("{name} = {value}"), key.meaning));
        }
    }
    lines.join("\n") + "\n"
}

fn commented(line: String, comment: &str) -> String {
    if comment.is_empty() { line } else { format!("{line:<31} # {comment}") }
}

pub(super) fn read(bytes: &[u8]) -> Result<Contents, Fault> {
    let file = File(bytes);
    if bytes.len() > MAX_BYTES {
        return Err(file.fault(0..0, "a target file has at most 1 MiB"));
    }
    let text = str::from_utf8(bytes).map_err(|error| {
        file.fault(error.valid_up_to()..bytes.len(), "this is not UTF-8; save the file as UTF-8")
    })?;
    let root = DeTable::parse(text).map_err(|error| {
        let span = error.span().unwrap_or_default();
        let line = text.lines().nth(file.line(span.start) - 1).unwrap_or_default();
        file.fault(span, format!("bad TOML in `{:.80}`: {}", line.trim(), error.message()))
    })?;
    let root = root.get_ref();

    // First, since a newer format may have keys and presets that this release does not know.
    file.check_format(root.get("format"))?;
    let base = root.get("base").map_or(Ok(Preset::Mk2), |base| file.base(base))?;
    let name = root.get("name").map_or(Ok("custom"), |name| file.name(name))?.to_owned();
    let mut chip = base.chip();
    chip.iter_mut().for_each(|chip| drop_refinements(chip, root));
    file.read_table("", root, &mut chip)?;

    if let Some(Err(Conflict { paths, reason })) = chip.as_ref().map(Chip::check) {
        let culprit = paths.iter().find_map(|path| value_at(root, path));
        return Err(file.fault(culprit.map(Spanned::span).unwrap_or_default(), reason));
    }
    Ok(Contents { name, base, chip })
}

/// A figure that a file gives holds as it stands, so what the base would add to it, or multiply it
/// by, does not apply.
fn drop_refinements(base: &mut Chip, file: &DeTable) {
    if file.contains_key("reserved_bytes") {
        base.code = Code::default();
    }
    for key in KEYS.iter() {
        if key.is_in(base) && key.scales().is_some_and(|path| value_at(file, &path).is_some()) {
            key.set(base, Figure::Number(1.0)).expect("1 is a factor");
        }
    }
}

/// The bytes of a file, from which faults take their lines.
struct File<'a>(&'a [u8]);

type Value<'a> = Spanned<DeValue<'a>>;

impl File<'_> {
    fn line(&self, offset: usize) -> usize {
        1 + self.0.iter().take(offset).filter(|&&byte| byte == b'\n').count()
    }

    fn fault(&self, span: Range<usize>, reason: impl Into<String>) -> Fault {
        Fault { line: self.line(span.start), reason: reason.into() }
    }

    fn refuse(&self, key: &str, wanted: &str, value: &Value) -> Fault {
        let found = String::from_utf8_lossy(&self.0[value.span()]);
        self.fault(value.span(), format!("`{key}` must be {wanted}, not {found:.80}"))
    }

    fn check_format(&self, format: Option<&Value>) -> Result<(), Fault> {
        let missing = || self.fault(0..0, format!("a target file starts with `format = {FORMAT}`"));
        let format = format.ok_or_else(missing)?;
        match number(format) {
            Some(version) if (1..=FORMAT).any(|known| version == f64::from(known)) => Ok(()),
            Some(version) if version > f64::from(FORMAT) => Err(self.fault(
                format.span(),
                format!(
                    "`format` {version} is newer than this release of tilewright, which reads \
                     versions up to {FORMAT}; upgrade tilewright"
                ),
            )),
            _ => Err(self.refuse("format", &FORMAT.to_string(), format)),
        }
    }

    fn base(&self, base: &Value) -> Result<Preset, Fault> {
        base.get_ref().as_str().and_then(Preset::named).ok_or_else(|| {
            let presets = Preset::ALL.map(Preset::name).join(", ");
            self.refuse("base", &format!("a preset ({presets})"), base)
        })
    }

    fn name<'v>(&self, name: &'v Value) -> Result<&'v str, Fault> {
        let text = name.get_ref().as_str();
        text.filter(|text| !text.is_empty() && !text.contains(char::is_control))
            .ok_or_else(|| self.refuse("name", "one line of text", name))
    }

    /// `prefix` is the table's path and a dot, or empty. Only known tables are entered, which
    /// bounds the recursion.
    fn read_table(
        &self,
        prefix: &str,
        table: &DeTable,
        chip: &mut Option<Chip>,
    ) -> Result<(), Fault> {
        let known = children(prefix);
        let mut entries: Vec<_> = table.iter().collect();
        entries.sort_by_key(|(name, _)| name.span().start);
        for (name, value) in entries {
            let path = format!("{prefix}{}", name.get_ref());
            if !known.contains(&name.get_ref().as_ref()) {
                let reason = format!("unknown key `{path:.80}`; expected {}", known.join(", "));
                return Err(self.fault(name.span(), reason));
            }
            if let Some(key) = Key::at(&path) {
                let no_chip = || format!("the base `host` is no chip, so it has no `{path}`");
                let chip = chip.as_mut().ok_or_else(|| self.fault(name.span(), no_chip()))?;
                key.set(chip, figure(value))
                    .map_err(|wanted| self.refuse(&path, &wanted, value))?;
            } else if !HEADER.contains(&path.as_str()) {
                let inner = value.get_ref().as_table();
                let inner = inner.ok_or_else(|| self.refuse(&path, "a table", value))?;
                self.read_table(&format!("{path}."), inner, chip)?;
            }
        }
        Ok(())
    }
}

/// The keys and tables that may stand directly in a table.
fn children(prefix: &str) -> Vec<&'static str> {
    let paths = HEADER.into_iter().chain(KEYS.iter().map(|key| key.path.as_str()));
    let mut names: Vec<_> =
        paths.filter_map(|path| path.strip_prefix(prefix)?.split('.').next()).collect();
    names.dedup();
    names
}

fn value_at<'a>(table: &'a DeTable<'a>, path: &str) -> Option<&'a Value<'a>> {
    match path.split_once('.') {
        Some((first, rest)) => value_at(table.get(first)?.get_ref().as_table()?, rest),
        None => table.get(path),
    }
}

fn figure<'a>(value: &'a Value) -> Figure<'a> {
    let text = value.get_ref().as_str().map(Figure::Text);
    number(value).map(Figure::Number).or(text).unwrap_or(Figure::Other)
}

fn number(value: &Value) -> Option<f64> {
    match value.get_ref() {
        DeValue::Integer(it) => i64::from_str_radix(it.as_str(), it.radix()).ok().map(|n| n as f64),
        DeValue::Float(it) => it.as_str().parse().ok(),
        _ => None,
    }
}

#[cfg(test)]
mod tests;
