//! Pixels, lines and numerals.

use std::io::{self, Write};

pub type Colour = [u8; 3];

pub const INK: Colour = [40, 40, 40];
const PAPER: Colour = [255, 255, 255];
/// The side of one dot of a glyph.
const DOT: usize = 2;
pub const GLYPH_HEIGHT: usize = 5 * DOT;
const GLYPH_ADVANCE: usize = 4 * DOT;

pub struct Canvas {
    width: usize,
    pixels: Vec<Colour>,
}

impl Canvas {
    pub fn new(width: usize, height: usize) -> Canvas {
        Canvas { width, pixels: vec![PAPER; width * height] }
    }

    pub fn fill(&mut self, left: usize, top: usize, width: usize, height: usize, colour: Colour) {
        for y in top..top + height {
            self.pixels[y * self.width + left..][..width].fill(colour);
        }
    }

    pub fn line(&mut self, from: (usize, usize), to: (usize, usize), colour: Colour) {
        let steps = from.0.abs_diff(to.0).max(from.1.abs_diff(to.1)).max(1);
        for step in 0..=steps {
            let between = |from: usize, to: usize| (from * (steps - step) + to * step) / steps;
            self.fill(between(from.0, to.0), between(from.1, to.1), 2, 2, colour);
        }
    }

    pub fn text(&mut self, left: usize, top: usize, numeral: &str) {
        for (i, c) in numeral.chars().enumerate() {
            for dot in (0..15).filter(|dot| glyph(c) >> (14 - dot) & 1 == 1) {
                self.fill(left + i * GLYPH_ADVANCE + dot % 3 * DOT, top + dot / 3 * DOT, DOT, DOT, INK);
            }
        }
    }

    pub fn encode(&self, out: &mut impl Write) -> io::Result<()> {
        let mut encoder = png::Encoder::new(out, self.width as u32, (self.pixels.len() / self.width) as u32);
        encoder.set_color(png::ColorType::Rgb);
        let mut writer = encoder.write_header()?;
        writer.write_image_data(self.pixels.as_flattened())?;
        Ok(writer.finish()?)
    }
}

pub fn text_width(numeral: &str) -> usize {
    numeral.len() * GLYPH_ADVANCE
}

/// Five rows of three dots, an octal digit for each.
fn glyph(c: char) -> u16 {
    const DIGITS: [u16; 10] =
        [0o75557, 0o26227, 0o71747, 0o71717, 0o55711, 0o74717, 0o74757, 0o71111, 0o75757, 0o75717];
    match c {
        '-' => 0o00700,
        '.' => 0o00002,
        'e' => 0o25743,
        _ => c.to_digit(10).map_or(0, |digit| DIGITS[digit as usize]),
    }
}
