//! One array with its meaning. Opening it reads no values, and other nodes only where it must.

use std::sync::Arc;

use super::anndata::{self, ColumnPaths};
use super::decode::with_blank;
use super::fill::Fill;
use super::paired::Paired;
use super::{
    Decoding, ImageAxis, cf, dimension, groups_above, optional, pyramid, unless_unreadable,
};
use crate::array::{Attributes, DataType};
use crate::catalog::{Array, Node, Snapshot};
use crate::error::{Result, ensure};
use crate::format::Mask;
use crate::read::{Dense, SharedValues};

pub struct Variable {
    pub path: String,
    /// The node that has the attributes.
    pub node: Arc<Node>,
    /// A name, or none, for every axis: stored, or implied by OME, N5 or AnnData.
    pub dims: Vec<Option<String>>,
    /// The array that holds an element for each of ours: `node`, or a column's codes or values.
    stored: Arc<Node>,
    /// An array that cannot be decoded is still described, and its slices say why.
    decoding: Result<Option<Decoding>>,
    /// Where this is not zero, an element is missing.
    mask: Option<SharedValues>,
    /// What the stored elements are positions in.
    pub(super) categories: Option<Box<Self>>,
    /// Changes whenever a node that the values come from does.
    pub(super) version: Vec<u64>,
}

/// Whether the node can be sliced: an array, or a column that is stored in parts.
pub fn is_variable(node: &Node) -> bool {
    node.array.is_some() || anndata::parts(node, "").is_some()
}

impl Variable {
    /// The array or column at `path`, or the finest level of the multiscale group there.
    pub async fn open(snapshot: &Snapshot, path: &str) -> Result<Arc<Self>> {
        Self::open_as(snapshot, path, true).await
    }

    /// The same. Unless `needs_names`, the groups above are asked for axis names only if the array
    /// says that it is AnnData's, so that a read by position costs no further round trip.
    pub async fn open_as(snapshot: &Snapshot, path: &str, needs_names: bool) -> Result<Arc<Self>> {
        let mut path = path.trim_end_matches('/').to_owned();
        let mut node = snapshot.node(&path).await?;
        if !is_variable(&node)
            && let Some(finest) = Box::pin(pyramid::finest(snapshot, &path, &node)).await?
        {
            node = snapshot.node(&finest).await?;
            path = finest;
        }
        let mut variable = Self::new(snapshot, path, node, true).await?;
        let is_unnamed = !variable.dims.is_empty() && variable.dims.iter().all(Option::is_none);
        if is_unnamed && (needs_names || anndata::encoding(&variable.node).is_some()) {
            variable.dims = Box::pin(variable.implied_dims(snapshot)).await?;
        }
        Ok(Arc::new(variable))
    }

    /// An array that serves another one, as a coordinate does. Only its own metadata is read.
    pub(super) async fn auxiliary(
        snapshot: &Snapshot,
        path: String,
        node: Arc<Node>,
    ) -> Result<Arc<Self>> {
        Ok(Arc::new(Self::new(snapshot, path, node, false).await?))
    }

    async fn new(
        snapshot: &Snapshot,
        path: String,
        node: Arc<Node>,
        is_data: bool,
    ) -> Result<Self> {
        if let Some(parts) = anndata::parts(&node, &path) {
            return Box::pin(Self::column(snapshot, path, node, parts)).await;
        }
        let mut variable = Self::plain(path, node.clone(), node)?;
        let mut fill = Fill::of(&variable.node, &variable.path)?;
        if fill.spares_images
            && !(is_data && Box::pin(variable.follows_cf(snapshot, fill.needs_coordinate)).await?)
        {
            fill.elements.clear();
        }
        if let Some(Mask::Array(mask)) = variable.array().mask.clone() {
            // Kept between requests, so that its chunks are found in the cache again.
            let open = move |_| std::future::ready(Ok((Dense::new(mask.clone()), 1024)));
            variable.mask = Some(
                Box::pin(snapshot.reading().derived(variable.array().id, "mask", open)).await?,
            );
        }
        variable.decoding = Decoding::new(&variable.node, &fill.elements, variable.mask.is_some());
        Ok(variable)
    }

    fn plain(path: String, node: Arc<Node>, stored: Arc<Node>) -> Result<Self> {
        let array = stored.array()?;
        let (dims, version) = (array.values.info().dims.clone(), vec![array.id]);
        Ok(Self {
            path,
            node,
            dims,
            stored,
            decoding: Ok(None),
            mask: None,
            categories: None,
            version,
        })
    }

    async fn column(
        snapshot: &Snapshot,
        path: String,
        node: Arc<Node>,
        parts: ColumnPaths,
    ) -> Result<Self> {
        let (ColumnPaths::Nullable { values: first, mask: second }
        | ColumnPaths::Categorical { codes: first, categories: second }) = &parts;
        let (stored, other) = futures::try_join!(snapshot.node(first), snapshot.node(second))?;
        let mut column = Self::plain(path, node, stored)?;
        if let ColumnPaths::Categorical { categories, .. } = parts {
            let nests = matches!(
                anndata::parts(&other, &categories),
                Some(ColumnPaths::Categorical { .. })
            );
            ensure!(!nests, Damaged, "the categories are themselves a categorical");
            let categories = Box::pin(Self::new(snapshot, categories, other, false)).await?;
            column.version.extend(&categories.version);
            column.categories = Some(categories.into());
        } else {
            column.version.push(other.array()?.id);
            column.mask = Some(other.array()?.values.clone());
            column.decoding = Decoding::new(&column.stored, &[], true);
        }
        Ok(column)
    }

    /// What `find` makes of other nodes, kept until one of them changes.
    async fn remembered<T, F>(
        &self,
        snapshot: &Snapshot,
        name: &'static str,
        find: fn(Snapshot, String, Arc<Node>) -> F,
    ) -> Result<Arc<T>>
    where
        T: Send + Sync + 'static,
        F: Future<Output = Result<T>> + Send + 'static,
    {
        let (path, node) = (self.path.clone(), self.stored.clone());
        let make = move |snapshot| {
            let found = find(snapshot, path.clone(), node.clone());
            async move { Ok((found.await?, 1024)) }
        };
        snapshot.derived(self.array().id, name, make).await
    }

    /// The axes of the image of which this is a level, if it is one.
    pub(super) async fn image_axes(
        &self,
        snapshot: &Snapshot,
    ) -> Result<Arc<Option<Vec<ImageAxis>>>> {
        self.remembered(snapshot, "image", |snapshot, path, node| async move {
            let rank = node.array()?.values.info().shape.len();
            let axes = unless_unreadable(pyramid::image_axes(&snapshot, &path, &node).await)?;
            Ok(axes.filter(|axes| axes.len() == rank))
        })
        .await
    }

    async fn implied_dims(&self, snapshot: &Snapshot) -> Result<Vec<Option<String>>> {
        // A column and its first part share an array, and so this entry. They have the same axes.
        let found = self.remembered(snapshot, "anndata", |snapshot, path, _| async move {
            unless_unreadable(anndata::dims(&snapshot, &path).await)
        });
        if let Some(names) = *found.await? {
            return Ok((0..self.dims.len())
                .map(|axis| names.get(axis).map(|&name| name.into()))
                .collect());
        }
        Ok(match &*self.image_axes(snapshot).await? {
            Some(axes) if anndata::encoding(&self.node).is_none() => {
                axes.iter().map(|axis| axis.name.clone()).collect()
            }
            _ => self.dims.clone(),
        })
    }

    /// Whether this is no level of an image and, if that is needed, has a coordinate.
    async fn follows_cf(&self, snapshot: &Snapshot, needs_coordinate: bool) -> Result<bool> {
        let has_coordinate = || {
            self.remembered(snapshot, "labelled", |snapshot, path, node| async move {
                let info = node.array()?.values.info();
                let named = info
                    .dims
                    .iter()
                    .zip(&info.shape)
                    .filter_map(|(name, &len)| Some((name.as_ref()?, len)));
                let each: Vec<_> =
                    named.map(|(name, len)| dimension::find(&snapshot, &path, name, len)).collect();
                let mut any = false;
                for found in futures::future::join_all(each).await {
                    any |= match found {
                        Err(error) if !super::is_lasting(&error) => return Err(error),
                        // A coordinate that cannot be read is still one.
                        found => !matches!(found, Ok(None)),
                    };
                }
                Ok(any)
            })
        };
        Ok((!needs_coordinate || *has_coordinate().await?)
            && self.image_axes(snapshot).await?.is_none())
    }

    /// The stored values and how they are kept.
    pub fn array(&self) -> &Array {
        self.stored.array.as_ref().expect("a variable is made only of an array")
    }

    pub fn shape(&self) -> &[u64] {
        &self.array().values.info().shape
    }

    pub fn attributes(&self) -> &Attributes {
        self.node.attributes()
    }

    pub fn units(&self) -> Option<&str> {
        cf::text(self.attributes(), "units")
    }

    /// The type of [`Self::values`], or the stored one if they cannot be decoded.
    pub fn dtype(&self) -> DataType {
        self.values().as_ref().unwrap_or(&self.array().values).info().dtype.clone()
    }

    /// `None` if stored numbers stand for themselves.
    pub fn decoding(&self) -> Result<Option<&Decoding>> {
        self.decoding.as_ref().map(Option::as_ref).map_err(Clone::clone)
    }

    /// Whether a second array, or the lack of a member, decides values, which no attribute can say.
    pub fn needs_decoding(&self) -> bool {
        self.mask.is_some() || self.categories.is_some() || self.decoded_by_members().is_some()
    }

    fn decoded_by_members(&self) -> Option<&SharedValues> {
        self.stored.collected.as_ref()?.decoded.as_ref()
    }

    /// The values that `decode=false` gives.
    pub fn stored_values(&self) -> Result<&SharedValues> {
        let refusal =
            self.stored.collected.as_ref().and_then(|collected| collected.refusal.clone());
        refusal.map_or(Ok(&self.array().values), Err)
    }

    /// Whether this is a column of a table that may have missing entries.
    pub fn is_nullable(&self) -> bool {
        self.categories.is_some() || self.node.array.is_none()
    }

    /// The decoded values.
    pub fn values(&self) -> Result<SharedValues> {
        self.values_behind(|stored| Ok(stored.clone()))
    }

    /// The same, with a `step` that picks or moves elements applied to each stored array first.
    pub fn values_behind(
        &self,
        step: impl Fn(&SharedValues) -> Result<SharedValues>,
    ) -> Result<SharedValues> {
        self.decoded(self.decoding.clone()?, &step)
    }

    /// The values as labels, which `counts_time` keeps exact.
    pub fn labels(&self, counts_time: bool) -> Result<SharedValues> {
        let decoding = self.decoding.clone()?.map(|decoding| decoding.for_labels(counts_time));
        self.decoded(decoding, &|stored| Ok(stored.clone()))
    }

    fn decoded(
        &self,
        decoding: Option<Decoding>,
        step: &dyn Fn(&SharedValues) -> Result<SharedValues>,
    ) -> Result<SharedValues> {
        if let Some(decoded) = self.decoded_by_members() {
            return step(decoded);
        }
        let mut values = step(&self.array().values)?;
        if let Some(categories) = &self.categories {
            return Paired::categorical(values, with_blank(categories.values()?)?);
        }
        if let Some(decoding) = decoding {
            values = decoding.apply(values);
        }
        match &self.mask {
            Some(mask) => {
                let fits = mask.info().shape == self.shape();
                ensure!(fits, Damaged, "the mask has another shape than the values");
                Ok(Paired::masked(values, step(mask)?))
            }
            None => Ok(values),
        }
    }

    /// The node that a CF attribute refers to: by a path, or by a name in this group or one above.
    pub async fn referred(
        &self,
        snapshot: &Snapshot,
        reference: &str,
    ) -> Result<Option<(String, Arc<Node>)>> {
        let climbs = reference.split('/').take_while(|&part| part == "..").count();
        // Where a file's root lies among the groups is unknown, so an absolute path is tried in each.
        let name =
            reference.trim_start_matches("../").trim_start_matches("./").trim_start_matches('/');
        for group in groups_above(&self.path).skip(climbs) {
            let path = format!("{group}/{name}");
            if let Some(node) = optional(snapshot, &path).await? {
                return Ok(Some((path, node)));
            }
        }
        Ok(None)
    }

    /// The path and node of the variable whose attributes give the map projection.
    pub async fn grid_mapping(&self, snapshot: &Snapshot) -> Result<Option<(String, Arc<Node>)>> {
        // CF also has a long form, `crs: x y wgs84: lat lon`, whose first mapping is the grid's own.
        let given = cf::text(self.attributes(), "grid_mapping")
            .and_then(|text| text.split([':', ' ']).next());
        let Some(name) = given else { return Ok(None) };
        unless_unreadable(self.referred(snapshot, name).await)
    }
}
