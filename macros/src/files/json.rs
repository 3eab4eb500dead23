//! JSON, as far as headers and indices need it. A dependency here would be built for every user.

use std::{iter::Peekable, str::Chars};

/// As deep as the library reads.
const MAX_DEPTH: usize = 127;

pub enum Json {
    Object(Vec<(String, Json)>),
    Array(Vec<Json>),
    Text(String),
    Size(u64),
    /// Any other number, a `bool` or `null`.
    Other,
}

impl Json {
    pub fn parse(bytes: &[u8]) -> Option<Self> {
        let mut reader = Reader(str::from_utf8(bytes).ok()?.chars().peekable());
        let value = reader.value(0)?;
        reader.skip_space();
        reader.0.next().is_none().then_some(value)
    }

    pub fn entries(&self) -> Option<&[(String, Self)]> {
        if let Self::Object(entries) = self { Some(entries) } else { None }
    }

    pub fn get(&self, key: &str) -> Option<&Self> {
        Some(&self.entries()?.iter().rfind(|entry| entry.0 == key)?.1)
    }

    pub fn text(&self) -> Option<&str> {
        if let Self::Text(text) = self { Some(text) } else { None }
    }

    pub fn sizes(&self) -> Option<Vec<u64>> {
        let Self::Array(items) = self else { return None };
        items
            .iter()
            .map(|item| if let Self::Size(size) = item { Some(*size) } else { None })
            .collect()
    }
}

struct Reader<'a>(Peekable<Chars<'a>>);

impl Reader<'_> {
    fn skip_space(&mut self) {
        while self.0.next_if(|c| matches!(c, ' ' | '\t' | '\n' | '\r')).is_some() {}
    }

    fn take(&mut self, wanted: char) -> Option<char> {
        self.skip_space();
        self.0.next_if_eq(&wanted)
    }

    fn value(&mut self, depth: usize) -> Option<Json> {
        if depth > MAX_DEPTH {
            None
        } else if self.take('{').is_some() {
            let entry = |this: &mut Self| {
                let key = this.text()?;
                this.take(':')?;
                Some((key, this.value(depth + 1)?))
            };
            self.items('}', entry).map(Json::Object)
        } else if self.take('[').is_some() {
            self.items(']', |this| this.value(depth + 1)).map(Json::Array)
        } else if self.0.peek() == Some(&'"') {
            self.text().map(Json::Text)
        } else {
            let is_in_word = |c: &char| c.is_ascii_alphanumeric() || "+-.".contains(*c);
            let word: String = std::iter::from_fn(|| self.0.next_if(is_in_word)).collect();
            let is_number = word.starts_with(|c: char| c == '-' || c.is_ascii_digit())
                && word.parse().is_ok_and(f64::is_finite);
            let is_known = is_number || matches!(word.as_str(), "true" | "false" | "null");
            is_known.then(|| word.parse().map_or(Json::Other, Json::Size))
        }
    }

    fn items<T>(&mut self, end: char, item: impl Fn(&mut Self) -> Option<T>) -> Option<Vec<T>> {
        let mut items = Vec::new();
        while self.take(end).is_none() {
            if !items.is_empty() {
                self.take(',')?;
            }
            items.push(item(self)?);
        }
        Some(items)
    }

    fn text(&mut self) -> Option<String> {
        self.take('"')?;
        // An escape may be half of a character.
        let mut units = Vec::new();
        loop {
            let c = match self.0.next().filter(|&c| c >= ' ')? {
                '"' => return String::from_utf16(&units).ok(),
                '\\' => match self.0.next()? {
                    'u' => {
                        let digit = |unit, _| Some(unit * 16 + self.0.next()?.to_digit(16)? as u16);
                        units.push((0..4).try_fold(0, digit)?);
                        continue;
                    }
                    'b' => '\u{8}',
                    'f' => '\u{c}',
                    'n' => '\n',
                    'r' => '\r',
                    't' => '\t',
                    c @ ('"' | '\\' | '/') => c,
                    _ => return None,
                },
                c => c,
            };
            units.extend_from_slice(c.encode_utf16(&mut [0; 2]));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::Json;

    #[test]
    fn texts_and_sizes_are_read_as_rfc_8259_has_them() {
        let text = r#" { "a\u00e9\ud834\udd1e\/\n" : [0, 18446744073709551615], "b": [-1.5e3, null, {}] } "#;
        let json = Json::parse(text.as_bytes()).unwrap();
        assert_eq!(json.get("aé𝄞/\n").unwrap().sizes(), Some(vec![0, u64::MAX]));
        assert_eq!(json.get("b").unwrap().sizes(), None);
    }

    #[test]
    fn what_is_not_json_is_refused() {
        let deep = "[".repeat(100_000);
        let cases =
            ["", "{", "[1,]", "[,1]", "[1 2]", "{\"a\"}", "{a:1}", "{} x", "+1", "-inf", "nul"];
        for text in
            cases.into_iter().chain(["\"\\ud834\"", "\"\\u12\"", "\"\n\"", "\"\\x\"", &deep])
        {
            assert!(Json::parse(text.as_bytes()).is_none(), "{text:.20}");
        }
    }
}
