//! Code as Packages hold it: small code in the object, larger code in the tenant's archives.

use bytes::Bytes;
use meitner_archives::Digest;
use meitner_resources::{
    Archive, Content, MAX_LITERAL_BYTES, Object, Package, PackageSpec, PackageStatus, Reference, Time, marks,
};
use meitner_router::HttpError;
use meitner_tenancy::Tenant;

use crate::{Platform, Result};

fn unreachable_archives(error: std::io::Error) -> HttpError {
    HttpError::unavailable(format!("the archives are unavailable: {error}"))
}

impl Platform {
    /// A Package of one source file, for the function of this name. It is not stored yet.
    pub(crate) async fn pack(
        &self,
        tenant: &Tenant,
        name: &str,
        function: &str,
        environment: Reference,
        code: String,
    ) -> Result<Package> {
        let archive = if code.len() <= MAX_LITERAL_BYTES {
            Archive::literal(code.into())
        } else {
            Archive::stored(self.archives.put(&tenant.uid, code.into()).await.map_err(unreachable_archives)?.as_str())
        };
        let spec = PackageSpec { environment, deployment: Some(archive), ..PackageSpec::default() };
        let mut package = Package::new(&tenant.name, name, spec);
        package.set_label(marks::FUNCTION, function);
        package.status = Some(PackageStatus {
            buildstatus: Some("succeeded".into()),
            buildlog: None,
            last_update_timestamp: Some(Time(jiff::Timestamp::now())),
        });
        Ok(package)
    }

    /// What a tenant's package runs.
    pub(crate) async fn code(&self, namespace: &str, tenant_uid: &str, name: &str) -> Result<Bytes> {
        let missing = |why: &str| HttpError::not_found(format!("its Package {name:?} {why}"));
        let package: Package =
            self.catalog.store.get(namespace, name).await?.ok_or_else(|| missing("does not exist"))?;
        match package.deployment().ok_or_else(|| missing("has no deployment archive"))? {
            Content::Literal(code) => Ok(Bytes::copy_from_slice(code)),
            Content::Stored(digest) => {
                let digest = Digest::parse(digest).ok_or_else(|| missing("has a malformed archive URL"))?;
                let stored = self.archives.get(tenant_uid, &digest).await.map_err(unreachable_archives)?;
                stored.ok_or_else(|| missing("names an archive that the tenant does not have"))
            }
            Content::Remote(_) => Err(missing("is at a URL, and only literal and uploaded code can run")),
        }
    }
}
