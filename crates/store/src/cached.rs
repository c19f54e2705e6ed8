//! What a cache can hold: an object, or something smaller that stands for one.

use meitner_resources::{Kind, Object};

use crate::{Json, StoreError};

pub trait Cached: Sized + Send + Sync + 'static {
    fn kind() -> Kind;

    fn read(json: &Json) -> Result<Self, StoreError>;

    fn namespace(&self) -> &str;

    fn name(&self) -> &str;

    fn version(&self) -> &str;
}

impl<T: Object> Cached for T {
    fn kind() -> Kind {
        <T as Object>::kind()
    }

    fn read(json: &Json) -> Result<Self, StoreError> {
        let mut object: T = json.parse()?;
        object.meta_mut().managed_fields = None;
        Ok(object)
    }

    fn namespace(&self) -> &str {
        Object::namespace(self)
    }

    fn name(&self) -> &str {
        Object::name(self)
    }

    fn version(&self) -> &str {
        Object::version(self)
    }
}
