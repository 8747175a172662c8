//! Timing two sides of one job, and printing how they compare.

use std::time::Instant;

use crate::Result;

/// After one more that warms both sides up.
pub const ROUNDS: usize = 9;

pub fn seconds<T>(work: impl FnOnce() -> Result<T>) -> Result<(f64, T)> {
    let start = Instant::now();
    let result = work()?;
    Ok((start.elapsed().as_secs_f64(), result))
}

/// Runs rounds that each give our time and the rival's, and prints their medians in `unit`. The target is the
/// least that our speed may be, as a multiple of the rival's.
pub fn compare(
    name: &str,
    rival: &str,
    target: Option<f64>,
    (unit, convert): (&str, &dyn Fn(f64) -> f64),
    mut round: impl FnMut() -> Result<[f64; 2]>,
) -> Result<bool> {
    round()?;
    let rounds = (0..ROUNDS).map(|_| round()).collect::<Result<Vec<_>>>()?;
    let [ours, theirs] = [0, 1].map(|side| {
        let mut times: Vec<f64> = rounds.iter().map(|round| round[side]).collect();
        times.sort_by(f64::total_cmp);
        let [first, median, last] = [0, ROUNDS / 2, ROUNDS - 1].map(|index| convert(times[index]));
        (
            times[ROUNDS / 2],
            format!(
                "{median:.1} {unit} ({:.1} to {:.1})",
                first.min(last),
                first.max(last)
            ),
        )
    });
    let ratio = theirs.0 / ours.0;
    let is_met = target.is_none_or(|target| ratio >= target);
    let verdict =
        target.map(|target| format!("target {target}x {}", if is_met { "met" } else { "MISSED" }));
    println!(
        "{name:<30} gpu-rt {:<28} {rival} {:<30} {ratio:>5.2}x  {}",
        ours.1,
        theirs.1,
        verdict.unwrap_or_default()
    );
    Ok(is_met)
}
