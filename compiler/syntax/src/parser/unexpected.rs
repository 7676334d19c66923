//! Where the grammar stuck, and how that is explained.

use chumsky::DefaultExpected;
use chumsky::error::{Error, LabelError};
use chumsky::span::SimpleSpan;
use chumsky::util::MaybeRef;
use crystal_source::Diagnostic;

use super::{Builder, Tokens};
use crate::MAX_NESTING;
use crate::token::Token;

/// The parser makes one for every alternative that fails, so it is a position and two sets of bits.
#[derive(Clone, Copy, Debug)]
pub struct Unexpected {
    at: usize,
    tokens: u64,
    phrases: u8,
}

/// A phrase that could have started at the place of an error.
#[derive(Clone, Copy, Debug)]
pub enum Wanted {
    LessNesting,
    Definition,
    Generator,
    Expression,
    Function,
    Type,
}

const PHRASES: [(Wanted, &str); 5] = [
    (Wanted::Definition, "a definition"),
    (Wanted::Generator, "a generator"),
    (Wanted::Expression, "an expression"),
    (Wanted::Function, "an operator or the name of a function"),
    (Wanted::Type, "a type"),
];

/// The tokens worth naming. Operators and postfix brackets could follow almost anything.
const NAMED: [Token; 11] = {
    use Token::*;
    [Name, Text, Equal, Arrow, Comma, Colon, CloseParen, CloseBracket, CloseBrace, CloseGuards, CloseSize]
};

impl Unexpected {
    pub fn at(at: usize) -> Unexpected {
        Unexpected { at, tokens: 0, phrases: 0 }
    }

    pub fn new(at: usize, wanted: Wanted) -> Unexpected {
        Unexpected { at, tokens: 0, phrases: 1 << wanted as u8 }
    }

    fn wants(self, wanted: Wanted) -> bool {
        self.phrases & 1 << wanted as u8 != 0
    }

    fn accepts(self, token: Token) -> bool {
        self.tokens & 1 << token as u8 != 0
    }

    fn expectation(self) -> String {
        if let Some((_, phrase)) = PHRASES.iter().find(|(wanted, _)| self.wants(*wanted)) {
            return (*phrase).to_owned();
        }
        let could_end = NAMED.iter().any(|&token| token.is_closer() && self.accepts(token)) || self.accepts(Token::Dot);
        let named = NAMED.into_iter().filter(|&token| self.accepts(token) && !(could_end && token == Token::Colon));
        let mut all: Vec<_> = named.map(quoted).collect();
        match all.pop() {
            Some(only) if all.is_empty() => only,
            Some(last) => format!("{} or {last}", all.join(", ")),
            None if self.accepts(Token::Caret) => "an operator".to_owned(),
            None if self.accepts(Token::OpenParen) => quoted(Token::OpenParen),
            None if self.accepts(Token::In) => quoted(Token::In),
            None => "the end".to_owned(),
        }
    }
}

impl<'a> Error<'a, Tokens<'a>> for Unexpected {
    fn merge(self, other: Unexpected) -> Unexpected {
        Unexpected {
            at: self.at.max(other.at),
            tokens: self.tokens | other.tokens,
            phrases: self.phrases | other.phrases,
        }
    }
}

impl<'a> LabelError<'a, Tokens<'a>, DefaultExpected<'a, Token>> for Unexpected {
    fn expected_found<E>(expected: E, _: Option<MaybeRef<'a, Token>>, span: SimpleSpan) -> Unexpected
    where
        E: IntoIterator<Item = DefaultExpected<'a, Token>>,
    {
        let bit = |expected| if let DefaultExpected::Token(token) = expected { 1 << *token as u8 } else { 0 };
        Unexpected { at: span.start, tokens: expected.into_iter().fold(0, |all, one| all | bit(one)), phrases: 0 }
    }
}

impl<'a> LabelError<'a, Tokens<'a>, Wanted> for Unexpected {
    fn expected_found<E>(expected: E, _: Option<MaybeRef<'a, Token>>, span: SimpleSpan) -> Unexpected
    where
        E: IntoIterator<Item = Wanted>,
    {
        let phrases = expected.into_iter().fold(0, |all, wanted| all | 1 << wanted as u8);
        Unexpected { at: span.start, tokens: 0, phrases }
    }

    fn label_with(&mut self, wanted: Wanted) {
        self.phrases |= 1 << wanted as u8;
    }
}

fn quoted(token: Token) -> String {
    match token {
        Token::Name | Token::Number | Token::Char | Token::Text => token.spelling().to_owned(),
        _ => format!("`{}`", token.spelling()),
    }
}

impl Builder<'_> {
    /// `None` if an error that the lexer reported just before is the likely cause.
    pub(super) fn explain(&self, unexpected: Unexpected) -> Option<Diagnostic> {
        let at = unexpected.at;
        let (span, found) = (self.span_at(at), self.token(at));
        let line_start = (0..at).rev().find(|&before| self.indent(before).is_some()).unwrap_or(0);
        let nearby = self.span_at(line_start).start..=if found.is_some() { span.end } else { u32::MAX };
        if self.lexed.errors.iter().filter_map(Diagnostic::span).any(|error| nearby.contains(&error.start)) {
            return None;
        }
        if let Some(error) = self.known_mistake(unexpected, line_start) {
            return Some(error);
        }
        let shown = match found {
            Some(Token::Name) => format!("`{}`", self.text(span)),
            Some(token) => quoted(token),
            None => "the end of the text".to_owned(),
        };
        let expectation = unexpected.expectation();
        let mut error = Diagnostic::new(format!("expected {expectation}, found {shown}"))
            .at(span, format!("expected {expectation}"));
        if let Some(opener) = self.unclosed(unexpected) {
            error = error.label(self.span_at(opener), "this is still open");
        }
        error.help = self.foreign_word(at).or_else(|| self.advice(unexpected)).map(str::to_owned);
        Some(error)
    }

    /// The mistakes that deserve a message of their own.
    fn known_mistake(&self, unexpected: Unexpected, line_start: usize) -> Option<Diagnostic> {
        let at = unexpected.at;
        let span = self.span_at(at);
        if unexpected.wants(Wanted::LessNesting) {
            let error = Diagnostic::new(format!("the program nests more than {MAX_NESTING} levels deep"));
            return Some(error.at(span, "too deep").help("give the inner parts names of their own"));
        }
        let is_if = |&at: &usize| self.text(self.span_at(at)) == "if" && self.token(at + 1) != Some(Token::Equal);
        if let Some(word) = (line_start..=at).find(is_if) {
            let error = Diagnostic::new("Crystal has no `if`").at(self.span_at(word), "write a conditional");
            return Some(error.help("as in `<< p -> a, else -> b >>`; a generator's filter follows a `:`"));
        }
        // A keyword that may start a definition or an expression is found out only at the token after it.
        let word = [at, at.saturating_sub(1)].into_iter().find(|&word| match self.token(word) {
            Some(Token::Input | Token::Import) => self.misuses_reserved(word),
            Some(token) if word == at => {
                token.is_reserved() && unexpected.accepts(Token::Name) && !unexpected.wants(Wanted::Expression)
            }
            Some(Token::Output | Token::Associative | Token::First | Token::Fn) => {
                self.token(at).is_none_or(|next| next.operator().is_some() || next.is_closer() || next == Token::Comma)
            }
            _ => false,
        });
        if let Some(word) = word.map(|word| self.span_at(word)) {
            let error = Diagnostic::new(format!("`{}` is a reserved word", self.text(word)));
            return Some(error.at(word, "it cannot be a name").help("choose another name"));
        }
        if matches!(self.token(at), Some(Token::Input | Token::Import)) && unexpected.wants(Wanted::Definition) {
            let error = Diagnostic::new(format!("`{}` is for the top level only", self.text(span)));
            return Some(
                error.at(span, "this is inside a `where`").help("move it out, or close the `where` before it"),
            );
        }
        None
    }

    /// The innermost bracket that is open at an error, if its closer would have done there.
    fn unclosed(&self, unexpected: Unexpected) -> Option<usize> {
        let mut depth = 0;
        let opener = (0..unexpected.at).rev().find(|&at| {
            let token = self.lexed.tokens[at];
            depth += i32::from(token.is_closer()) - i32::from(token.closer().is_some());
            depth < 0
        })?;
        let closed_later = self.lexed.group_ends[opener] as usize > unexpected.at;
        (!closed_later && unexpected.accepts(self.lexed.tokens[opener].closer()?)).then_some(opener)
    }

    /// Advice on a word of another language that stands at an error, or just before it.
    fn foreign_word(&self, at: usize) -> Option<&'static str> {
        let word = |at: usize| self.text(self.span_at(at));
        Some(match (at.checked_sub(1).map_or("", word), word(at)) {
            ("def" | "let" | "var" | "const" | "fun" | "function" | "return", _) => {
                "a definition needs no keyword: write `n = 10` or `f(x) = x + 1`"
            }
            ("lambda" | "fn", _) => "a function with no name is written `fn(x): x + 1`",
            (_, "for") | ("for" | "while", _) => "a comprehension is written `[e | 0 <= i < n]` or `[e | x in T : p]`",
            (_, "xor") => "write `xor(p, q)`, or `bitxor(a, b)` for bits",
            _ => return None,
        })
    }

    fn advice(&self, unexpected: Unexpected) -> Option<&'static str> {
        let after_operand = unexpected.accepts(Token::Caret);
        let before = unexpected.at.checked_sub(1).and_then(|at| self.token(at));
        let opener = unexpected.at.checked_sub(2).and_then(|at| self.token(at));
        let in_head = unexpected.accepts(Token::From) && !after_operand;
        match opener {
            Some(Token::Input) => return Some("an input is declared with its type, as in `input A : [float]`"),
            Some(Token::Output) if in_head => return Some("an output is a definition, as in `output total = \\+ A`"),
            _ => {}
        }
        Some(match self.token(unexpected.at)? {
            Token::OpenBracket if in_head => "an equation's indices go in parentheses: `F(i) over 0 <= i < n = …`",
            Token::Colon if !after_operand => "only an input is given a type; all other types are inferred",
            Token::Plus | Token::Dash | Token::Star if in_head => "a name is defined once, and never changes",
            Token::Equal if !after_operand && unexpected.accepts(Token::Dot) => {
                "an input has no default; write a constant `n = 10`, which `--set` can replace"
            }
            Token::Dot if self.token(unexpected.at + 1) == Some(Token::Dot) => "a range is written `0 <= i < n`",
            Token::OpenGuards | Token::CloseGuards
                if after_operand
                    && !unexpected.accepts(Token::Arrow)
                    && self.token(unexpected.at + 1).is_some_and(Token::is_atom) =>
            {
                "`<<` and `>>` enclose a conditional; to shift, multiply or `div` by `2^k`"
            }
            Token::Else if after_operand => "commas separate the branches, as in `<< p -> a, else -> b >>`",
            Token::Not if unexpected.wants(Wanted::Expression) => "put parentheses round the `not` and its operand",
            Token::Colon if unexpected.accepts(Token::From) && after_operand => {
                "an `over` with a filter goes in parentheses: `F(i) over (0 <= i < n : p) = …`"
            }
            Token::Colon if unexpected.accepts(Token::CloseBracket) => "a slice is written `T[a <= i < b]`",
            Token::Comma if unexpected.accepts(Token::CloseParen) => "a tuple is written in square brackets: `[a, b]`",
            Token::Bar if unexpected.wants(Wanted::Expression) => {
                "write `||T||` for a size, and `abs(x)` for a magnitude"
            }
            Token::Dot => "a `.` ends the program; a float has digits on both sides of its point, as in `0.5`",
            _ if before == Some(Token::Dot) => "a `.` ends the program; commas separate definitions",
            _ if unexpected.accepts(Token::Arrow) => "each branch of a conditional is written `guard -> value`",
            Token::Number if unexpected.accepts(Token::Name) => {
                "a parameter is a name; tell cases apart with a conditional, as in `<< n = 0 -> 1, else -> … >>`"
            }
            token if after_operand && token.is_atom() => "an operator or a comma is missing before this",
            _ => return None,
        })
    }
}
