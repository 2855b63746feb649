// SPDX-License-Identifier: GPL-2.0
//! Summaries of samples. Each is `None` when there are too few.

pub fn median(samples: &[f64]) -> Option<f64> {
    let mut sorted = samples.to_vec();
    sorted.sort_by(f64::total_cmp);
    let upper = sorted.get(sorted.len() / 2)?;
    let lower = sorted[(sorted.len() - 1) / 2];
    Some((lower + upper) / 2.0)
}

/// The range of the samples as a fraction of their median.
pub fn spread(samples: &[f64]) -> Option<f64> {
    if samples.len() < 2 {
        return None;
    }
    let highest = samples.iter().copied().reduce(f64::max)?;
    let lowest = samples.iter().copied().reduce(f64::min)?;
    Some((highest - lowest) / median(samples)?)
}

pub fn geometric_mean(ratios: &[f64]) -> Option<f64> {
    let logarithms: f64 = ratios.iter().map(|ratio| ratio.ln()).sum();
    (!ratios.is_empty()).then(|| (logarithms / ratios.len() as f64).exp())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn median_ignores_order_and_outliers() {
        assert_eq!(median(&[900.0, 1.0, 2.0]), Some(2.0));
        assert_eq!(median(&[4.0, 900.0, 1.0, 2.0]), Some(3.0));
        assert_eq!(median(&[7.0]), Some(7.0));
        assert_eq!(median(&[]), None);
    }

    #[test]
    fn spread_needs_two_samples() {
        assert_eq!(spread(&[100.0, 75.0, 125.0]), Some(0.5));
        assert_eq!(spread(&[100.0]), None);
    }

    #[test]
    fn halving_cancels_doubling() {
        assert!((geometric_mean(&[0.5, 2.0]).unwrap() - 1.0).abs() < 1e-12);
        assert!((geometric_mean(&[1.0, 3.0, 9.0]).unwrap() - 3.0).abs() < 1e-12);
        assert_eq!(geometric_mean(&[]), None);
    }
}
