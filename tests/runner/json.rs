//! Compares results as JSON. An expected int must be met exactly, and a float within what regrouping can change.

use serde_json::Value::{self, Array, Number, Object};

const TOLERANCE: f64 = 1e-9;

/// Describes the first place where the two differ.
pub fn difference(expected: &Value, actual: &Value, place: &str) -> Option<String> {
    let same = match (expected, actual) {
        (Object(a), Object(b)) if a.len() == b.len() && a.keys().all(|name| b.contains_key(name)) => {
            return a.iter().find_map(|(name, value)| difference(value, &b[name], name));
        }
        (Array(a), Array(b)) if a.len() == b.len() => {
            return (0..a.len()).find_map(|i| difference(&a[i], &b[i], &format!("{place}[{i}]")));
        }
        (Number(a), Number(b)) if a.is_f64() || b.is_f64() => {
            let tolerance = if a.is_f64() { TOLERANCE } else { 0.0 };
            a.as_f64().zip(b.as_f64()).is_some_and(|(a, b)| (a - b).abs() <= tolerance * a.abs().max(b.abs()))
        }
        _ => expected == actual,
    };
    (!same).then(|| format!("{place}: expected {:.300}, got {:.300}", expected.to_string(), actual.to_string()))
}
