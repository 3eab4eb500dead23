//! Picks a token by its logit.

use anyhow::{Result, ensure};
use fastrand::Rng;

/// Draws tokens.
pub struct Sampler {
    /// Divides the logits. At 0 the likeliest token is taken.
    pub temperature: f64,
    /// Only the fewest likeliest tokens that have this probability together are drawn from.
    pub top_p: f64,
    /// The source of the draws.
    pub random: Rng,
}

impl Sampler {
    /// The next token.
    ///
    /// # Errors
    /// If a logit is NaN or infinite.
    pub fn pick(&mut self, logits: &[f32]) -> Result<u32> {
        ensure!(logits.iter().all(|it| it.is_finite()), "the model's logits are not finite");
        let tokens = (0..).zip(logits.iter().map(|&logit| f64::from(logit)));
        let (best, largest) =
            tokens.clone().fold((0, f64::MIN), |best, it| if it.1 > best.1 { it } else { best });
        if self.temperature == 0.0 {
            return Ok(best);
        }
        let weigh = |(id, logit): (u32, f64)| (id, ((logit - largest) / self.temperature).exp());
        let mut ranked: Vec<_> = tokens.map(weigh).collect();
        ranked.sort_by(|a, b| b.1.total_cmp(&a.1));
        let mut total = 0.0;
        for (_, weight) in &mut ranked {
            total += *weight;
            *weight = total;
        }
        let reaching = |sum: f64| ranked[ranked.partition_point(|it| it.1 < sum.min(total))];
        let (_, nucleus) = reaching(self.top_p * total);
        Ok(reaching(self.random.f64() * nucleus).0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn tokens_are_drawn_as_often_as_temperature_and_top_p_say() {
        let logits = [0.1_f32, 0.6, 0.3].map(f32::ln);
        for (temperature, top_p, expected) in [
            (0.0, 1.0, [0.0, 1.0, 0.0]),
            (1.0, 1.0, [0.1, 0.6, 0.3]),
            (0.5, 1.0, [1.0 / 46.0, 36.0 / 46.0, 9.0 / 46.0]),
            (1.0, 0.7, [0.0, 2.0 / 3.0, 1.0 / 3.0]),
            (1.0, 0.0, [0.0, 1.0, 0.0]),
        ] {
            let mut sampler = Sampler { temperature, top_p, random: Rng::with_seed(0) };
            let mut shares = [0.0_f64; 3];
            (0..10_000).for_each(|_| shares[sampler.pick(&logits).unwrap() as usize] += 1e-4);
            assert!(shares.iter().zip(expected).all(|(a, b)| (a - b).abs() < 0.015), "{shares:?}");
            assert!(sampler.pick(&[0.0, f32::NAN]).is_err());
        }
    }
}
