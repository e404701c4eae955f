//! The one error type. Its text is shown to clients, so it never holds a credential or a host path.

use std::fmt::Display;

/// A result whose error is [`Error`].
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// What went wrong, as far as a caller can act on it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Kind {
    /// The request, or a setting, is malformed.
    BadRequest,
    /// The token is missing or wrong.
    Unauthorized,
    /// A link or reference leads outside its source.
    Forbidden,
    /// There is no such node.
    NotFound,
    /// The values have no form in the requested format.
    NotAcceptable,
    /// A stated limit is exceeded.
    TooLarge,
    /// A codec, type or feature that is not read.
    Unsupported,
    /// Stored data or metadata is damaged.
    Damaged,
    /// An object was replaced while it was being read.
    Changed,
    /// The store refused or failed.
    StoreFailed,
    /// The store did not answer in time.
    StoreTimeout,
    /// There is no room for the request now.
    Overloaded,
    /// A fault in this program.
    Internal,
}

/// A failure, with a sentence for the person who made the request.
#[derive(Clone, Debug)]
pub struct Error {
    kind: Kind,
    detail: String,
    denied: bool,
}

impl std::fmt::Display for Error {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&self.detail)
    }
}

impl std::error::Error for Error {}

impl Error {
    pub(crate) fn new(kind: Kind, detail: String) -> Self {
        Self { kind, detail, denied: false }
    }

    /// What went wrong.
    pub fn kind(&self) -> Kind {
        self.kind
    }

    /// Whether a store answered 401 or 403, which some do for a key that they do not have.
    pub fn is_denied(&self) -> bool {
        self.denied
    }

    /// Marks this as a store's 401 or 403.
    pub(crate) fn denied(self) -> Self {
        Self { denied: true, ..self }
    }

    /// The same failure in other words.
    pub(crate) fn reworded(&self, detail: String) -> Self {
        Self { detail, ..*self }
    }

    /// Names the key or parameter that the error is about, unless it is already named.
    pub(crate) fn at(self, place: impl Display) -> Self {
        let place = format!("{place}: ");
        if self.detail.starts_with(&place) {
            return self;
        }
        self.reworded(place + &self.detail)
    }
}

impl From<tokio::task::JoinError> for Error {
    fn from(_: tokio::task::JoinError) -> Self {
        error!(Internal, "a worker stopped unexpectedly")
    }
}

/// `error!(Kind, "format", ...)` builds an [`Error`].
macro_rules! error {
    ($kind:ident, $($text:tt)+) => {
        $crate::error::Error::new($crate::error::Kind::$kind, format!($($text)+))
    };
}

/// `bail!(Kind, "format", ...)` returns an [`Error`].
macro_rules! bail {
    ($($error:tt)+) => {
        return Err($crate::error::error!($($error)+))
    };
}

/// `ensure!(condition, Kind, "format", ...)` returns an [`Error`] unless the condition holds.
macro_rules! ensure {
    ($condition:expr, $($error:tt)+) => {
        if !$condition {
            $crate::error::bail!($($error)+);
        }
    };
}

pub(crate) use {bail, ensure, error};

/// The start of a user's text, short enough to quote in a message.
pub(crate) fn excerpt(text: impl Display) -> String {
    let text = text.to_string();
    match text.char_indices().nth(80) {
        Some((end, _)) => format!("{}…", &text[..end]),
        None => text,
    }
}
