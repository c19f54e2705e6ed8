//! SQL with its parameters.

/// The parameters stand in `sql` as `$1`, `$2` and so on. Each must stand there at least once.
pub struct Statement {
    pub(super) sql: &'static str,
    pub(super) params: Vec<Param>,
}

impl Statement {
    pub fn new(sql: &'static str, params: Vec<Param>) -> Self {
        Self { sql, params }
    }

    /// Adds a set as the next parameter. PostgreSQL gets it as an array, for `ANY` and `ALL`. SQLite has no arrays, and
    /// gets it as JSON, for `json_each`.
    pub fn with_set(mut self, members: &[&str]) -> Self {
        self.params.push(Param::TextSet(members.iter().copied().map(storable).collect()));
        self
    }
}

/// Makes a [`Statement`] of SQL and the values of its parameters, in order.
macro_rules! sql {
    ($sql:expr $(, $value:expr)* $(,)?) => {
        $crate::database::Statement::new($sql, vec![$($crate::database::ToParam::to_param(&$value)),*])
    };
}
pub(crate) use sql;

/// Even a null has a type, because PostgreSQL checks it.
pub enum Param {
    Integer(Option<i64>),
    Text(Option<String>),
    TextSet(Vec<String>),
    Bytes(Option<Vec<u8>>),
}

impl From<super::Value> for Param {
    fn from(value: super::Value) -> Self {
        match value {
            super::Value::Null => Self::Integer(None),
            super::Value::Integer(integer) => integer.to_param(),
            super::Value::Text(text) => text.to_param(),
            super::Value::Bytes { bytes } => Self::Bytes(Some(bytes)),
        }
    }
}

pub trait ToParam {
    /// What stands for `None` of this type.
    const NULL: Param;

    fn to_param(&self) -> Param;
}

impl<T: ToParam + ?Sized> ToParam for &T {
    const NULL: Param = T::NULL;

    fn to_param(&self) -> Param {
        T::to_param(self)
    }
}

impl<T: ToParam> ToParam for Option<T> {
    const NULL: Param = T::NULL;

    fn to_param(&self) -> Param {
        self.as_ref().map_or(T::NULL, T::to_param)
    }
}

impl ToParam for str {
    const NULL: Param = Param::Text(None);

    fn to_param(&self) -> Param {
        Param::Text(Some(storable(self)))
    }
}

impl ToParam for String {
    const NULL: Param = Param::Text(None);

    fn to_param(&self) -> Param {
        self.as_str().to_param()
    }
}

impl ToParam for [u8] {
    const NULL: Param = Param::Bytes(None);

    fn to_param(&self) -> Param {
        Param::Bytes(Some(self.into()))
    }
}

impl ToParam for i64 {
    const NULL: Param = Param::Integer(None);

    fn to_param(&self) -> Param {
        Param::Integer(Some(*self))
    }
}

/// Neither engine has unsigned numbers. One that is too large for them is a way to say "no limit", so it saturates.
macro_rules! unsigned_params {
    ($($unsigned:ty),*) => {$(
        impl ToParam for $unsigned {
            const NULL: Param = Param::Integer(None);

            fn to_param(&self) -> Param {
                i64::try_from(*self).unwrap_or(i64::MAX).to_param()
            }
        }
    )*};
}
unsigned_params!(u16, u32, u64, usize);

/// PostgreSQL's texts cannot hold a NUL. SQLite's can, but both engines must give back the same.
fn storable(text: &str) -> String {
    text.replace('\0', "\u{FFFD}")
}
