//! Draws a diagnostic with ariadne.
//!
//! Ariadne prints whole lines and has its own idea of what ends one. So it is given an excerpt of each file: the
//! same lines, blank unless a label starts or ends on them, and cut down to the labels' surroundings if long.

use std::collections::BTreeMap;
use std::fmt::Write;
use std::ops::Range;

use ariadne::{Color, Config, IndexType, Report, ReportKind};

use crate::{Diagnostic, FileId, Label, Sources, Span};

/// A line of more bytes than this is cut.
const LONGEST_LINE: usize = 200;
/// The bytes of a cut line that are kept on each side of a label's end.
const CONTEXT: usize = 40;

impl Diagnostic {
    /// The message with its source lines, ending in a newline.
    pub fn render(&self, sources: &Sources, colour: bool) -> String {
        let config = Config::new().with_color(colour).with_index_type(IndexType::Byte);
        let mut labels: Vec<(&Label, Color)> = self.primary.iter().map(|label| (label, Color::Red)).collect();
        labels.extend(self.secondary.iter().map(|label| (label, Color::Blue)));
        let spans: Vec<Span> = labels.iter().map(|(label, _)| label.span).collect();
        let mut excerpts = BTreeMap::new();
        for span in &spans {
            excerpts.entry(span.file).or_insert_with(|| Excerpt::new(sources, span.file, &spans));
        }
        let place = |span: Span| (sources.name(span.file).to_owned(), excerpts[&span.file].range(sources, span));

        let first = spans.first().copied();
        let mut report = Report::build(ReportKind::Error, first.map(place).unwrap_or_default())
            .with_config(config)
            .with_message(&self.message);
        // Ariadne starts a new excerpt whenever a label lies above the one before it.
        labels.sort_by_key(|(label, _)| {
            let Span { file, start, end } = label.span;
            (Some(file) != first.map(|span| span.file), file, sources.line_at(file, end as usize).0, start)
        });
        for (order, (label, colour)) in labels.iter().enumerate() {
            let message = if label.message.is_empty() { "here" } else { &label.message };
            let drawn = ariadne::Label::new(place(label.span)).with_message(message);
            report.add_label(drawn.with_color(*colour).with_order(order as i32));
        }
        let texts = excerpts.iter().map(|(&file, excerpt)| (sources.name(file).to_owned(), &excerpt.text));
        let mut bytes = Vec::new();
        report.finish().write(ariadne::sources(texts), &mut bytes).expect("writing to memory cannot fail");

        let mut drawn = String::new();
        for line in String::from_utf8_lossy(&bytes).lines() {
            drawn.extend([line.trim_end(), "\n"]);
        }
        for &span in &spans {
            excerpts[&span.file].correct_column(sources, span, &mut drawn);
        }
        let notes = self.notes.iter().map(|note| ("Note", note));
        for (title, text) in notes.chain(self.help.iter().map(|help| ("Help", help))) {
            let (bold, plain) = if colour { ("\x1b[1m", "\x1b[0m") } else { ("", "") };
            let _ = writeln!(drawn, "{bold}{title}:{plain} {}", text.replace('\n', "\n      "));
        }
        drawn
    }
}

/// What ariadne sees of one file.
struct Excerpt {
    text: String,
    /// For each end of a label, its offset in `text` by its offset in the file.
    offsets: BTreeMap<usize, usize>,
}

impl Excerpt {
    fn new(sources: &Sources, file: FileId, spans: &[Span]) -> Excerpt {
        let source = sources.text(file);
        let mut lines: BTreeMap<usize, (Range<usize>, Vec<usize>)> = BTreeMap::new();
        for mark in spans.iter().filter(|span| span.file == file).flat_map(|&span| ends(sources, span)) {
            let (number, range) = sources.line_at(file, mark);
            lines.entry(number).or_insert((range, Vec::new())).1.push(mark);
        }
        let (mut text, mut offsets, mut lines_written) = (String::new(), BTreeMap::new(), 0);
        for (number, (range, mut marks)) in lines {
            text.extend(std::iter::repeat_n('\n', number - lines_written));
            lines_written = number;
            marks.sort_unstable();
            let context = if range.len() > LONGEST_LINE { CONTEXT } else { LONGEST_LINE };
            let mut done = range.start;
            for mark in marks {
                copy_cut(&source[done..mark], context * usize::from(done > range.start), context, &mut text);
                offsets.insert(mark, text.len());
                done = mark;
            }
            copy_cut(&source[done..range.end], context, 0, &mut text);
            // A label at the very end of a line needs a character to point at.
            text.push(' ');
        }
        Excerpt { text, offsets }
    }

    fn range(&self, sources: &Sources, span: Span) -> Range<usize> {
        let [start, end] = ends(sources, span).map(|mark| self.offsets[&mark]);
        start..end.max(self.text.ceil_char_boundary(start + 1))
    }

    /// Ariadne counts columns in the cut line.
    fn correct_column(&self, sources: &Sources, span: Span, drawn: &mut String) {
        let before = &self.text[..self.range(sources, span).start];
        let shown = before.chars().rev().take_while(|&c| c != '\n').count() + 1;
        let position = sources.position(span);
        if shown != position.column {
            let heading = |column| format!("{}:{}:{column} ", sources.name(span.file), position.line);
            *drawn = drawn.replacen(&heading(shown), &heading(position.column), 1);
        }
    }
}

/// The ends of a span, moved to the nearest offsets that lie within lines.
fn ends(sources: &Sources, span: Span) -> [usize; 2] {
    [span.start, span.end.max(span.start)].map(|offset| {
        let offset = sources.text(span.file).floor_char_boundary(offset as usize);
        offset.min(sources.line_at(span.file, offset).1.end)
    })
}

/// Copies about `head` bytes from the start of `piece` and `tail` from its end.
fn copy_cut(piece: &str, head: usize, tail: usize, text: &mut String) {
    let visible = |c: char| match c {
        '\t' => c,
        '\u{2028}' | '\u{2029}' => ' ',
        _ if c.is_control() => char::REPLACEMENT_CHARACTER,
        _ => c,
    };
    if piece.len() <= head + tail {
        text.extend(piece.chars().map(visible));
    } else {
        let (head, tail) = (piece.floor_char_boundary(head), piece.ceil_char_boundary(piece.len() - tail));
        text.extend(piece[..head].chars().chain(['…']).chain(piece[tail..].chars()).map(visible));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn render(text: &str, marked: &str) -> String {
        let mut sources = Sources::default();
        let file = sources.add("a.cry", text);
        let start = sources.text(file).rfind(marked).unwrap() as u32;
        let span = Span { file, start, end: start + marked.len() as u32 };
        Diagnostic::new("wrong").at(span, "this").help("mend it").render(&sources, false)
    }

    #[test]
    fn every_kind_of_line_end_gives_the_same_picture() {
        let plain = render("a = 1,\né = größe,\nb = 2", "größe");
        assert!(plain.contains("a.cry:2:5") && plain.contains("é = größe,"), "{plain}");
        assert_eq!(plain, render("\u{feff}a = 1,\r\né = größe,\r\nb = 2", "größe"));
        assert_eq!(plain, render("a = 1,\ré = größe,\rb = 2", "größe"));
    }

    #[test]
    fn a_long_line_is_cut_and_keeps_its_column() {
        let drawn = render(&format!("{0}x{0}", "é, ".repeat(100_000)), "x");
        assert!(drawn.len() < 1000 && drawn.contains("a.cry:1:300001"), "{drawn}");
    }

    #[test]
    fn the_end_of_a_file_can_be_pointed_at() {
        for text in ["", "a =", "a =\r\n"] {
            assert!(render(text, "").contains("this"));
        }
    }
}
