//! Text to tokens.
//!
//! The lexer follows brackets and remembers whether an operand has just ended. That tells an opening `||` from a
//! closing one, and splits runs such as `|||` and `<<<`. A habit from another language is reported and replaced
//! by the token that was meant, so that the parser can go on.

use crystal_source::{Diagnostic, FileId, Span};
use unicode_ident::{is_xid_continue, is_xid_start};

use crate::MOST_ERRORS;
use crate::token::Token;

pub struct Lexed<'a> {
    pub file: FileId,
    pub text: &'a str,
    pub tokens: Vec<Token>,
    /// One for each token.
    pub spans: Vec<Span>,
    /// For each token, the position of the bracket that closes it, or else its own.
    pub group_ends: Vec<u32>,
    pub comments: Vec<Span>,
    pub errors: Vec<Diagnostic>,
}

/// Fails only if parsing the tokens would be of no use.
pub fn lex(file: FileId, text: &str) -> Result<Lexed<'_>, Vec<Diagnostic>> {
    if u32::try_from(text.len()).is_err() {
        return Err(vec![Diagnostic::new("a source file must be smaller than 4 GB").help("give data with `--input`")]);
    }
    let lexed =
        Lexed { file, text, tokens: vec![], spans: vec![], group_ends: vec![], comments: vec![], errors: vec![] };
    let mut lexer = Lexer { lexed, at: 0, open: Vec::new() };
    while let Some(next) = lexer.rest().chars().next() {
        lexer.step(next);
        if lexer.lexed.errors.len() >= MOST_ERRORS {
            return Err(lexer.lexed.errors);
        }
    }
    Ok(lexer.lexed)
}

struct Lexer<'a> {
    lexed: Lexed<'a>,
    at: usize,
    /// The closer and the position of each bracket that is open.
    open: Vec<(Token, u32)>,
}

fn starts_name(c: char) -> bool {
    c == '_' || is_xid_start(c)
}

/// The length of the longest prefix whose characters all pass.
fn run(text: &str, passes: impl Fn(char) -> bool) -> usize {
    text.find(|c| !passes(c)).unwrap_or(text.len())
}

impl<'a> Lexer<'a> {
    fn rest(&self) -> &'a str {
        &self.lexed.text[self.at..]
    }

    fn span(&self, length: usize) -> Span {
        Span { file: self.lexed.file, start: self.at as u32, end: (self.at + length) as u32 }
    }

    fn push(&mut self, token: Token, length: usize) {
        let position = self.lexed.tokens.len() as u32;
        if let Some(closer) = token.closer() {
            self.open.push((closer, position));
        } else if let Some((_, opener)) = self.open.pop_if(|(closer, _)| *closer == token) {
            self.lexed.group_ends[opener as usize] = position;
        }
        self.lexed.group_ends.push(position);
        self.lexed.tokens.push(token);
        self.lexed.spans.push(self.span(length));
        self.at += length;
    }

    /// Pushes a sign that is written as it should be.
    fn sign(&mut self, token: Token) {
        self.push(token, token.spelling().len());
    }

    fn error(&mut self, length: usize, message: impl Into<String>, label: impl Into<String>, help: impl Into<String>) {
        self.lexed.errors.push(Diagnostic::new(message).at(self.span(length), label).help(help));
    }

    fn habit(&mut self, written: &str, meant: Token, example: &str) {
        let (message, label) = (format!("Crystal has no `{written}`"), format!("write `{}`", meant.spelling()));
        self.error(written.len(), message, label, format!("as in `{example}`"));
        self.push(meant, written.len());
    }

    fn after_operand(&self) -> bool {
        match self.lexed.tokens[..] {
            [.., Token::Reduce | Token::Scan, _] | [] => false,
            [.., last] => last.is_atom() || last.is_closer(),
        }
    }

    fn step(&mut self, next: char) {
        let rest = self.rest();
        let second = rest[next.len_utf8()..].chars().next().unwrap_or(' ');
        match (next, second) {
            _ if next.is_whitespace() => self.at += next.len_utf8(),
            ('0'..='9', _) => self.push(Token::Number, number_length(rest)),
            _ if starts_name(next) => {
                let mut length = run(rest, is_xid_continue);
                length += usize::from(rest[length..].starts_with('?'));
                self.push(Token::reserved(&rest[..length]).unwrap_or(Token::Name), length);
            }
            ('"', _) => self.quoted(Token::Text, next),
            ('\'', _) => self.quoted(Token::Char, next),
            ('!', '=') if !rest.starts_with("!==") => self.sign(Token::NotEqual),
            ('!', _) => self.comment(second),
            ('|', _) => self.bars(second),
            ('=', '=') => self.habit(&rest[..run(rest, |c| c == '=').min(3)], Token::Equal, "a = b"),
            ('&', '&') => self.habit("&&", Token::And, "p and q"),
            ('%', _) => self.habit("%", Token::Mod, "i mod n"),
            ('*', '*') => self.habit("**", Token::Caret, "x^2"),
            ('=', '>') => self.habit("=>", Token::Arrow, "<< p -> a, else -> b >>"),
            (':', '=') => self.habit(":=", Token::Equal, "n = 10"),
            (';', _) => self.habit(";", Token::Comma, "a = 1, b = 2"),
            ('<', '>') => self.habit("<>", Token::NotEqual, "a != b"),
            ('×' | '·', _) => self.habit(&rest[..next.len_utf8()], Token::Star, "a * b"),
            ('≤', _) => self.habit("≤", Token::LessEqual, "0 <= i"),
            ('≥', _) => self.habit("≥", Token::GreaterEqual, "i >= 0"),
            ('≠', _) => self.habit("≠", Token::NotEqual, "a != b"),
            ('∈', _) => self.habit("∈", Token::In, "x in S"),
            ('→', _) => self.habit("→", Token::Arrow, "<< p -> a, else -> b >>"),
            ('−', _) => self.habit("−", Token::Dash, "a - b"),
            ('#', _) | ('/', '/' | '*') => {
                let help = "a comment starts with `!`, and `div` divides ints";
                self.error(1 + usize::from(next == '/'), "this is neither a comment nor an operator", "", help);
                self.skip_line();
            }
            // In `x<<<p -> …`, the comparison comes first.
            ('<', '<') if self.after_operand() && rest.starts_with("<<<") => self.sign(Token::Less),
            ('<', '<') => self.sign(Token::OpenGuards),
            ('>', '>') => self.sign(Token::CloseGuards),
            ('<', '=') => self.sign(Token::LessEqual),
            ('>', '=') => self.sign(Token::GreaterEqual),
            ('-', '>') => self.sign(Token::Arrow),
            (':', ':') => self.sign(Token::Concat),
            ('\\', '\\') => self.sign(Token::Scan),
            ('\\', _) => self.sign(Token::Reduce),
            ('<', _) => self.sign(Token::Less),
            ('>', _) => self.sign(Token::Greater),
            ('=', _) => self.sign(Token::Equal),
            (':', _) => self.sign(Token::Colon),
            (',', _) => self.sign(Token::Comma),
            ('.', _) => self.sign(Token::Dot),
            ('+', _) => self.sign(Token::Plus),
            ('-', _) => self.sign(Token::Dash),
            ('*', _) => self.sign(Token::Star),
            ('/', _) => self.sign(Token::Slash),
            ('^', _) => self.sign(Token::Caret),
            ('(', _) => self.sign(Token::OpenParen),
            (')', _) => self.sign(Token::CloseParen),
            ('[', _) => self.sign(Token::OpenBracket),
            (']', _) => self.sign(Token::CloseBracket),
            ('{', _) => self.sign(Token::OpenBrace),
            ('}', _) => self.sign(Token::CloseBrace),
            _ => self.stray(next),
        }
    }

    fn stray(&mut self, stray: char) {
        let help = match stray {
            '&' => "`and` joins conditions, and `bitand` takes bits",
            '?' => "a conditional is written `<< p -> a, else -> b >>`",
            '~' => "`not` negates a condition",
            '“' | '”' | '‘' | '’' => "use straight quotes: `\"text\"` or `'c'`",
            _ => "remove it, or start a comment with `!`",
        };
        let (shown, code) = (stray.escape_debug(), format!("U+{:04X}", u32::from(stray)));
        self.error(stray.len_utf8(), format!("unexpected character `{shown}`"), code, help);
        self.at += stray.len_utf8();
    }

    fn skip_line(&mut self) -> Span {
        let span = self.span(run(self.rest(), |c| !matches!(c, '\n' | '\r')));
        self.at = span.end as usize;
        span
    }

    fn comment(&mut self, second: char) {
        if let (Some(&last), Some(span)) = (self.lexed.tokens.last(), self.lexed.spans.last()) {
            let gap = &self.lexed.text[span.end as usize..self.at];
            let wants_operand = last.operator().is_some()
                || last.closer().is_some()
                || matches!(last, Token::Not | Token::Arrow | Token::Colon | Token::Bar);
            if wants_operand && (starts_name(second) || second == '(') && !gap.contains(['\n', '\r']) {
                let help = "write `not` to negate, or put a space after the `!` of a comment";
                self.error(1, "`!` starts a comment, and does not negate", "the rest of the line would be lost", help);
                return self.push(Token::Not, 1);
            }
            if gap.is_empty() && matches!(last, Token::Name | Token::Number | Token::CloseParen) {
                let help =
                    "a factorial is `\\* [k | 1 <= k <= n]`, and not-equal is `!=`; put a space before a comment";
                self.error(1, "`!` starts a comment, and is no factorial", "the rest of the line would be lost", help);
                self.at += 1;
                return;
            }
        }
        let comment = self.skip_line();
        self.lexed.comments.push(comment);
    }

    fn bars(&mut self, second: char) {
        if second != '|' {
            self.sign(Token::Bar);
        } else if !self.after_operand() {
            self.sign(Token::OpenSize);
        } else if matches!(self.open.last(), Some((Token::CloseSize, _))) {
            self.sign(Token::CloseSize);
        } else if self.rest().starts_with("|||") {
            self.sign(Token::Bar);
        } else {
            self.error(
                2,
                "`||` takes a size, and does not mean `or`",
                "write `or`",
                "as in `p or q`; a size is `||T||`",
            );
            self.push(Token::Or, 2);
        }
    }

    fn quoted(&mut self, token: Token, quote: char) {
        let mut escaped = false;
        for (at, c) in self.rest().char_indices().skip(1).take_while(|(_, c)| !matches!(c, '\n' | '\r')) {
            if c == quote && !escaped {
                return self.push(token, at + 1);
            }
            escaped = c == '\\' && !escaped;
        }
        self.error(1, "this quote is never closed", "opened here", format!("end it with {quote} on the same line"));
        self.skip_line();
    }
}

/// A `.` belongs to a number only before a digit, so that `7.` can end a program.
fn number_length(text: &str) -> usize {
    let digits = |from: usize, radix: u32| {
        let rest = text.get(from..).filter(|rest| rest.starts_with(|c: char| c.is_digit(radix)))?;
        Some(from + run(rest, |c| c.is_digit(radix) || c == '_'))
    };
    if (text.starts_with("0x") || text.starts_with("0X"))
        && let Some(end) = digits(2, 16)
    {
        return end;
    }
    let mut end = digits(0, 10).unwrap_or(1);
    if text[end..].starts_with('.') {
        end = digits(end + 1, 10).unwrap_or(end);
    }
    if text[end..].starts_with(['e', 'E']) {
        end = digits(end + 1 + usize::from(text[end + 1..].starts_with(['+', '-'])), 10).unwrap_or(end);
    }
    end
}
