//! The texts in a checkpoint's header: its version, and an optimizer's settings.

use std::collections::BTreeMap;
use tilewright_ir::STATE_PREFIX;

/// The entry of a file's metadata that holds the version. Other programs' files have none.
const VERSION_KEY: &str = "tilewright.checkpoint";
/// Every release reads all versions up to its own.
const VERSION: u32 = 2;
/// Transformers and accelerate refuse a file that does not name a framework.
const FRAMEWORK: (&str, &str) = ("format", "pt");

/// The entry of a checkpoint of changes, which counts the parameters that it leaves out.
/// Their fingerprints are under it.
pub(crate) const LEFT_OUT: &str = "tilewright.left_out";

/// An optimizer's settings, by their keys in the metadata.
pub(crate) type Settings = BTreeMap<String, f64>;

#[derive(Default)]
pub(super) struct Metadata(pub BTreeMap<String, String>);

impl Metadata {
    pub fn of(settings: &Settings) -> Self {
        let settings = settings.iter().map(|(key, value)| (key.clone(), format!("{value:?}")));
        let marks = [(VERSION_KEY, VERSION.to_string()), (FRAMEWORK.0, FRAMEWORK.1.into())];
        Self(settings.chain(marks.map(|(key, text)| (key.into(), text))).collect())
    }

    /// The error says what is wrong with the version, or with a setting.
    pub fn settings(self) -> Result<Settings, String> {
        self.check_version()?;
        let ours = self.0.into_iter().filter(|(key, _)| key.starts_with(STATE_PREFIX));
        let parse = |(key, text): (String, String)| match text.parse() {
            Ok(value) => Ok((key, value)),
            Err(_) => Err(format!("its setting `{key:.80}` is {text:.80}, which is not a number")),
        };
        ours.filter(|(key, _)| key != VERSION_KEY).map(parse).collect()
    }

    fn check_version(&self) -> Result<(), String> {
        let Some(version) = self.0.get(VERSION_KEY) else { return Ok(()) };
        match version.parse::<u32>() {
            Ok(1..=VERSION) => Ok(()),
            Ok(newer) if newer > VERSION => Err(format!(
                "it is a checkpoint of version {newer}, and this release reads up to version \
             {VERSION}; use a newer tilewright"
            )),
            _ => Err(format!("its checkpoint version, {version:?}, is not a number from 1 up")),
        }
    }
}
