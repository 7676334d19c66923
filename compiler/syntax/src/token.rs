//! The kinds of token. A name's or literal's value is read from the text under its span.

use crate::ast::Operator;

macro_rules! tokens {
    (classes { $($class:ident $described:literal)* } words { $($word:ident $spelt:literal)* }
     signs { $($sign:ident $drawn:literal)* }) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum Token { $($class,)* $($word,)* $($sign,)* }

        impl Token {
            /// How it is written, or for a name or literal what it is.
            pub fn spelling(self) -> &'static str {
                match self { $(Token::$class => $described,)* $(Token::$word => $spelt,)* $(Token::$sign => $drawn,)* }
            }

            pub fn reserved(word: &str) -> Option<Token> {
                match word { $($spelt => Some(Token::$word),)* _ => None }
            }
        }
    };
}

tokens! {
    classes { Name "a name" Number "a number" Char "a character" Text "a text" }
    words {
        And "and" Argmax "argmax" Argmin "argmin" Associative "associative" Div "div" Else "else" Exists "exists"
        False "false" First "first" Fn "fn" Forall "forall" From "from" Import "import" In "in" Input "input"
        Intersect "intersect" Minus "minus" Mod "mod" Not "not" Or "or" Output "output" Over "over" True "true"
        Union "union" Where "where"
    }
    signs {
        OpenParen "(" CloseParen ")" OpenBracket "[" CloseBracket "]" OpenBrace "{" CloseBrace "}"
        OpenGuards "<<" CloseGuards ">>" OpenSize "||" CloseSize "||"
        Comma "," Dot "." Colon ":" Bar "|" Arrow "->" Reduce "\\" Scan "\\\\"
        Equal "=" NotEqual "!=" Less "<" LessEqual "<=" Greater ">" GreaterEqual ">="
        Concat "::" Plus "+" Dash "-" Star "*" Slash "/" Caret "^"
    }
}

const OPERATORS: [(Token, Operator); 20] = [
    (Token::Or, Operator::Or),
    (Token::And, Operator::And),
    (Token::Equal, Operator::Equal),
    (Token::NotEqual, Operator::NotEqual),
    (Token::Less, Operator::Less),
    (Token::LessEqual, Operator::LessEqual),
    (Token::Greater, Operator::Greater),
    (Token::GreaterEqual, Operator::GreaterEqual),
    (Token::In, Operator::In),
    (Token::Concat, Operator::Concat),
    (Token::Union, Operator::Union),
    (Token::Intersect, Operator::Intersect),
    (Token::Minus, Operator::Minus),
    (Token::Plus, Operator::Add),
    (Token::Dash, Operator::Subtract),
    (Token::Star, Operator::Multiply),
    (Token::Slash, Operator::Divide),
    (Token::Div, Operator::Div),
    (Token::Mod, Operator::Mod),
    (Token::Caret, Operator::Power),
];

impl Token {
    pub fn operator(self) -> Option<Operator> {
        // Nearly every token that is asked about ends an element of a list.
        if self == Token::Comma {
            return None;
        }
        OPERATORS.iter().find(|(token, _)| *token == self).map(|&(_, operator)| operator)
    }

    pub fn of_operator(operator: Operator) -> Option<Token> {
        OPERATORS.iter().find(|(_, other)| *other == operator).map(|&(token, _)| token)
    }

    pub fn is_reserved(self) -> bool {
        Token::reserved(self.spelling()).is_some()
    }

    /// The bracket that closes this one.
    pub fn closer(self) -> Option<Token> {
        match self {
            Token::OpenParen => Some(Token::CloseParen),
            Token::OpenBracket => Some(Token::CloseBracket),
            Token::OpenBrace => Some(Token::CloseBrace),
            Token::OpenGuards => Some(Token::CloseGuards),
            Token::OpenSize => Some(Token::CloseSize),
            _ => None,
        }
    }

    pub fn is_closer(self) -> bool {
        use Token::*;
        matches!(self, CloseParen | CloseBracket | CloseBrace | CloseGuards | CloseSize)
    }

    /// Whether it is a whole expression by itself.
    pub fn is_atom(self) -> bool {
        use Token::*;
        matches!(self, Name | Number | Char | Text | True | False)
    }
}
