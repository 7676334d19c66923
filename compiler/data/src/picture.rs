//! `.png`: a matrix as a heat map and a vector as a curve, each with its scale.

mod canvas;

use std::io::Write;

use crystal_value::Value;

use self::canvas::{Canvas, Colour, GLYPH_HEIGHT, INK, text_width};
use crate::dense::Dense;
use crate::number::Number;
use crate::{Error, Result};

const MARGIN: usize = 24;
const GAP: usize = 8;
/// The longer side of a heat map that has fewer cells than this.
const MAP_SIDE: usize = 512;
/// Larger matrices are sampled.
const LARGEST_MAP_SIDE: usize = 4096;
const SHORTEST_MAP_SIDE: usize = 96;
const BAR_WIDTH: usize = 16;
const PLOT: (usize, usize) = (800, 400);
const CURVE: Colour = [31, 96, 170];
const NOT_FINITE: Colour = [200, 200, 200];

pub fn write(value: &Value, out: &mut impl Write) -> Result<()> {
    let no_picture = || Error::new("a picture needs a vector or a matrix of numbers that is not empty");
    let array = Dense::new(value)?;
    let mut numbers = Vec::new();
    array.for_each_row(&mut |row| {
        for cell in row.parts() {
            numbers.push(match Number::of(cell).ok_or_else(no_picture)? {
                Number::Int(int) => int as f64,
                other => other.to_float()?,
            });
        }
        Ok(())
    })?;
    let canvas = match array.shape[..] {
        [len] if len > 0 => curve(&numbers),
        [rows, columns] if !numbers.is_empty() => heat_map(&numbers, rows, columns),
        _ => return Err(no_picture()),
    };
    Ok(canvas.encode(out)?)
}

/// The range of the finite values.
struct Scale {
    low: f64,
    high: f64,
}

impl Scale {
    fn of(numbers: &[f64]) -> Scale {
        let finite = || numbers.iter().copied().filter(|number| number.is_finite());
        Scale { low: finite().reduce(f64::min).unwrap_or(0.0), high: finite().reduce(f64::max).unwrap_or(0.0) }
    }

    /// From 0 to 1. The halves keep the difference of two huge floats finite.
    fn fraction(&self, number: f64) -> Option<f64> {
        let extent = self.high / 2.0 - self.low / 2.0;
        number.is_finite().then(|| if extent > 0.0 { (number / 2.0 - self.low / 2.0) / extent } else { 0.5 })
    }

    /// For the top, the middle and the bottom.
    fn labels(&self) -> [String; 3] {
        let middle = self.low / 2.0 + self.high / 2.0;
        let labels = |decimals: usize| [self.high, middle, self.low].map(|number| label(number, decimals));
        (3..17).map(labels).find(|[a, b, c]| a != b && b != c).unwrap_or_else(|| labels(3))
    }

    fn labels_width(&self) -> usize {
        self.labels().iter().map(|label| text_width(label)).max().unwrap_or(0)
    }

    fn draw(&self, canvas: &mut Canvas, left: usize, height: usize) {
        for (i, label) in self.labels().iter().enumerate() {
            canvas.text(left, MARGIN + i * height / 2 - GLYPH_HEIGHT / 2, label);
        }
    }
}

fn label(number: f64, decimals: usize) -> String {
    let rounded = format!("{number:.decimals$e}").parse().unwrap_or(number);
    if rounded == 0.0 || (1e-4..1e7).contains(&rounded.abs()) { format!("{rounded}") } else { format!("{rounded:e}") }
}

fn heat_map(numbers: &[f64], rows: usize, columns: usize) -> Canvas {
    let scale = Scale::of(numbers);
    let zoom = (MAP_SIDE / rows.max(columns)).max(1);
    let [width, height] = [columns, rows].map(|cells| (cells * zoom).clamp(SHORTEST_MAP_SIDE, LARGEST_MAP_SIDE));
    let bar = MARGIN + width + MARGIN;
    let mut canvas = Canvas::new(bar + BAR_WIDTH + GAP + scale.labels_width() + MARGIN, height + 2 * MARGIN);
    for y in 0..height {
        let row = &numbers[y * rows / height * columns..][..columns];
        for x in 0..width {
            canvas.fill(
                MARGIN + x,
                MARGIN + y,
                1,
                1,
                scale.fraction(row[x * columns / width]).map_or(NOT_FINITE, heat),
            );
        }
        canvas.fill(bar, MARGIN + y, BAR_WIDTH, 1, heat(1.0 - y as f64 / (height - 1) as f64));
    }
    scale.draw(&mut canvas, bar + BAR_WIDTH + GAP, height);
    canvas
}

/// From dark violet to yellow, ever lighter, so that it also reads in grey.
fn heat(fraction: f64) -> Colour {
    const STOPS: [Colour; 5] = [[68, 1, 84], [59, 82, 139], [33, 145, 140], [94, 201, 98], [253, 231, 37]];
    let position = fraction * (STOPS.len() - 1) as f64;
    let below = (position as usize).min(STOPS.len() - 2);
    let mix = |a: u8, b: u8| f64::from(a) + (f64::from(b) - f64::from(a)) * (position - below as f64);
    std::array::from_fn(|channel| mix(STOPS[below][channel], STOPS[below + 1][channel]).round() as u8)
}

fn curve(numbers: &[f64]) -> Canvas {
    let (scale, (width, height)) = (Scale::of(numbers), PLOT);
    let left = MARGIN + scale.labels_width() + GAP;
    let mut canvas = Canvas::new(left + width + MARGIN, height + 3 * MARGIN);
    scale.draw(&mut canvas, MARGIN, height);
    canvas.fill(left, MARGIN, 1, height + 1, INK);
    canvas.fill(left, MARGIN + height, width + 1, 1, INK);
    let last = (numbers.len() - 1).to_string();
    canvas.text(left, MARGIN + height + GAP, "0");
    canvas.text(left + width - text_width(&last), MARGIN + height + GAP, &last);

    // The curve breaks at a value that is not finite.
    let mut previous = None;
    for (i, &number) in numbers.iter().enumerate() {
        let x = left + i * width / (numbers.len() - 1).max(1);
        let point = scale.fraction(number).map(|y| (x, MARGIN + ((1.0 - y) * height as f64).round() as usize));
        if let Some(point) = point {
            canvas.line(previous.unwrap_or(point), point, CURVE);
        }
        previous = point;
    }
    canvas
}
