//! Building messages where there is no heap and no `format!`.

/// A string of bounded length. What does not fit is left off.
#[derive(Clone, Copy)]
pub struct Text {
    bytes: [u8; Self::CAPACITY],
    len: usize,
}

impl Text {
    const CAPACITY: usize = 1024;

    /// No text.
    pub const EMPTY: Self = Self { bytes: [0; Self::CAPACITY], len: 0 };

    /// Appends a string.
    pub const fn push(&mut self, text: &str) -> &mut Self {
        self.push_bytes(text.as_bytes())
    }

    /// Appends an integer in decimal.
    pub const fn push_int(&mut self, value: i128) -> &mut Self {
        if value < 0 {
            self.push("-");
        }
        let mut digits = [0; 39];
        let (mut rest, mut first) = (value.unsigned_abs(), digits.len());
        while rest > 0 || first == digits.len() {
            first -= 1;
            digits[first] = b'0' + (rest % 10) as u8;
            rest /= 10;
        }
        self.push_bytes(digits.split_at(first).1)
    }

    /// Appends a float to six significant digits.
    pub const fn push_float(&mut self, value: f64) -> &mut Self {
        self.push(if value < 0.0 { "-" } else { "" });
        if value == 0.0 || !value.is_finite() {
            return self.push(if value == 0.0 {
                "0"
            } else if value.is_nan() {
                "NaN"
            } else {
                "inf"
            });
        }
        let (mut scaled, mut exponent) = (value.abs(), 5);
        while scaled < 99_999.95 {
            (scaled, exponent) = (scaled * 10.0, exponent - 1);
        }
        while scaled >= 999_999.5 {
            (scaled, exponent) = (scaled / 10.0, exponent + 1);
        }
        let is_plain = -4 < exponent && exponent < 6;
        let mut unit = 10_i128.pow(if is_plain { 5 - exponent } else { 5 } as u32);
        let mut digits = (scaled + 0.5) as i128;
        self.push_int(digits / unit).push(if digits % unit == 0 { "" } else { "." });
        while digits % unit != 0 {
            (digits, unit) = (digits % unit, unit / 10);
            self.push_int(digits / unit);
        }
        if is_plain { self } else { self.push("e").push_int(exponent as i128) }
    }

    /// `bytes` must be whole characters.
    pub(super) const fn push_bytes(&mut self, bytes: &[u8]) -> &mut Self {
        let free = self.bytes.split_at_mut(self.len).1;
        if bytes.len() <= free.len() {
            free.split_at_mut(bytes.len()).0.copy_from_slice(bytes);
            self.len += bytes.len();
        }
        self
    }

    /// The text so far.
    pub const fn as_str(&self) -> &str {
        match str::from_utf8(self.bytes.split_at(self.len).0) {
            Ok(text) => text,
            Err(_) => panic!("only whole characters are appended"),
        }
    }
}
