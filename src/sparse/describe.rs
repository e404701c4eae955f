//! How AnnData, binsparse, Cell Ranger and cooler describe a matrix.

use std::sync::Arc;

use serde_json::{Value, json};

use super::group::MatrixGroup;
use super::matrix::{ComponentArray, Matrix, Reflection, Starts, Structure};
use crate::array::{ArrayInfo, Attributes, DataType, Number, numbers, with_number};
use crate::error::{Result, bail, ensure, excerpt};
use crate::format::{json, unique_id};
use crate::grid::Axis;
use crate::read::Reading;

/// What a group's attributes say of its arrays.
#[derive(Default)]
struct Scheme {
    name: String,
    shape: [u64; 2],
    by_column: bool,
    /// The names of the arrays; those that the layout lacks are empty.
    pointers: &'static str,
    numbers: &'static str,
    indices: &'static str,
    values: &'static str,
    fill: &'static str,
    count: Option<u64>,
    iso: bool,
    interleaved: bool,
    boolean: bool,
    duplicates_add: bool,
    structure: Option<Structure>,
    dims: Option<[&'static str; 2]>,
}

fn anndata(attributes: &Attributes) -> Result<Option<Scheme>> {
    // Before 0.7, AnnData spelled these as h5sparse did.
    let (kind, shape) = match (attributes.get("encoding-type"), attributes.get("h5sparse_format")) {
        (Some(kind), _) => (kind.as_str().and_then(|kind| kind.strip_suffix("_matrix")), "shape"),
        (None, kind) => (kind.and_then(|kind| kind.as_str()), "h5sparse_shape"),
    };
    let Some(kind @ ("csr" | "csc")) = kind else { return Ok(None) };
    Ok(Some(Scheme {
        name: format!("anndata {kind}"),
        shape: json::required(attributes, shape)?,
        by_column: kind == "csc",
        pointers: "indptr",
        indices: "indices",
        values: "data",
        duplicates_add: true,
        ..Default::default()
    }))
}

fn binsparse(description: &Value) -> Result<Scheme> {
    // In HDF5 the attribute is JSON text, which holds the description under the same name.
    let mut description = description
        .as_str()
        .map_or(Ok(description.clone()), |text| json::parse(text.as_bytes()))?;
    let members: &Attributes =
        &json::typed(description.get_mut("binsparse").map(Value::take).unwrap_or(description))?;
    let format: String = json::required(members, "format")?;
    let (pointers, numbers) = match format.as_str() {
        "CSR" | "CSC" => ("pointers_to_1", ""),
        "DCSR" | "DCSC" => ("pointers_to_1", "indices_0"),
        "COO" | "COOR" | "COOC" => ("", "indices_0"),
        other => bail!(Unsupported, "the binsparse format '{}' is not supported", excerpt(other)),
    };
    let types: Attributes = json::required(members, "data_types")?;
    let value_type: String = json::required(&types, "values")?;
    let mut words = value_type.split(['[', ']']).filter(|word| !word.is_empty());
    let known = words
        .all(|word| matches!(word, "iso" | "complex" | "bint8") || DataType::named(word).is_some());
    ensure!(known, Unsupported, "the binsparse type '{}' is not supported", excerpt(value_type));
    Ok(Scheme {
        shape: json::required(members, "shape")?,
        by_column: format.ends_with('C'),
        name: format!("binsparse {format}"),
        pointers,
        numbers,
        indices: "indices_1",
        values: "values",
        fill: if json::optional(members, "fill")? == Some(true) { "fill_value" } else { "" },
        count: json::optional(members, "number_of_stored_values")?,
        iso: value_type.contains("iso["),
        interleaved: value_type.contains("complex["),
        boolean: value_type.contains("bint8"),
        duplicates_add: false,
        structure: json::optional::<String>(members, "structure")?
            .as_deref()
            .map_or(Ok(None), structure)?,
        dims: None,
    })
}

fn structure(name: &str) -> Result<Option<Structure>> {
    let (reflection, triangle) = match name.rsplit_once('_') {
        None if name == "general" => return Ok(None),
        Some(("symmetric", triangle @ ("lower" | "upper"))) => (Reflection::Same, triangle),
        Some(("skew_symmetric", triangle @ ("lower" | "upper"))) => (Reflection::Negated, triangle),
        Some(("hermitian", triangle @ ("lower" | "upper"))) => (Reflection::Conjugated, triangle),
        _ => bail!(Unsupported, "the binsparse structure '{}' is not supported", excerpt(name)),
    };
    Ok(Some(Structure { reflection, lower: triangle == "lower" }))
}

/// Cell Ranger's matrix has no attributes. It is features by cells, and holds the labels of both.
async fn cell_ranger(group: &MatrixGroup<'_>, reading: &Reading) -> Result<Option<Scheme>> {
    for name in ["indptr", "barcodes", "shape"] {
        if group.find(name).await?.is_none() {
            return Ok(None);
        }
    }
    let Some(shape) = group.member("shape").await? else { return Ok(None) };
    let stored = shape.read(reading, 0..shape.len.min(3)).await?;
    let lengths: Vec<_> = with_number!(&shape.dtype,
        T => numbers::<T>(&stored.values).map(|n| n.to_f64() as u64).collect(), else Vec::new());
    let Ok(lengths) = lengths.try_into() else { bail!(Damaged, "its shape is not two numbers") };
    // Before version 3, the features were genes.
    let rows = if group.find("genes").await?.is_some() { "genes" } else { "features" };
    Ok(Some(Scheme {
        name: "cell ranger csc".into(),
        shape: lengths,
        by_column: true,
        pointers: "indptr",
        indices: "indices",
        values: "data",
        duplicates_add: true,
        dims: Some([rows, "barcodes"]),
        ..Default::default()
    }))
}

/// The `pixels` of a cooler, whose own attributes are `cooler`.
fn cooler(cooler: &Attributes) -> Result<Scheme> {
    let bins = json::required(cooler, "nbins")?;
    // Before version 3 there was one mode, and no attribute for it.
    let structure = match json::optional::<String>(cooler, "storage-mode")?.as_deref() {
        None | Some("symmetric-upper") => structure("symmetric_upper")?,
        Some("square") => None,
        Some(other) => bail!(Unsupported, "the storage mode '{}' is not supported", excerpt(other)),
    };
    Ok(Scheme {
        name: "cooler".into(),
        shape: [bins, bins],
        pointers: "../indexes/bin1_offset",
        indices: "bin2_id",
        values: "count",
        structure,
        dims: Some(["bin1", "bin2"]),
        ..Default::default()
    })
}

async fn scheme(
    group: &MatrixGroup<'_>,
    reading: &Reading,
    attributes: &Attributes,
) -> Result<Option<Scheme>> {
    if let Some(description) = attributes.get("binsparse") {
        return binsparse(description).map(Some);
    }
    if let Some(scheme) = anndata(attributes)? {
        return Ok(Some(Scheme {
            dims: group.is_in_anndata().then_some(["obs", "var"]),
            ..scheme
        }));
    }
    let Some(parent) = group.parent().await? else { return Ok(None) };
    if parent.attributes.get("format").is_some_and(|format| format == "HDF5::Cooler") {
        let is_pixels = group.find("bin2_id").await?.and(group.find("count").await?).is_some();
        return is_pixels.then(|| cooler(&parent.attributes)).transpose();
    }
    cell_ranger(group, reading).await
}

/// The matrix that `group` holds, if it holds one.
pub async fn matrix(
    group: &MatrixGroup<'_>,
    reading: &Reading,
    attributes: &Attributes,
) -> Result<Option<Matrix>> {
    let at_group = |error| group.blame(error);
    let Some(scheme) = scheme(group, reading, attributes).await.map_err(at_group)? else {
        return Ok(None);
    };
    let open = |name| group.member(name);
    let (pointers, numbers, indices, values, fill) = futures::try_join!(
        open(scheme.pointers),
        open(scheme.numbers),
        open(scheme.indices),
        open(scheme.values),
        open(scheme.fill)
    )?;
    let starts = match (pointers, numbers) {
        (Some(pointers), numbers) => Some(Starts::Pointers { pointers, numbers }),
        (None, numbers) => numbers.map(Starts::PerEntry),
    };
    let (Some(starts), Some(indices), Some(values)) = (starts, indices, values) else {
        bail!(Internal, "a sparse layout lacks an array");
    };
    let mut info = ArrayInfo::new(scheme.shape.into(), value_type(&scheme, &values)?)?;
    if let Some(dims) = scheme.dims {
        info.dims = dims.map(|name| Some(name.into())).into();
    }
    let major = usize::from(scheme.by_column);
    check(&scheme, &info, &starts, &indices, &values).map_err(at_group)?;
    let constant =
        async |member: &ComponentArray| element(reading, member, &info.dtype, &values.dtype).await;
    let iso = if scheme.iso && indices.len > 0 { Some(constant(&values).await?) } else { None };
    if let Some(fill) = &fill {
        info.fill = constant(fill).await?;
    }
    Ok(Some(Matrix {
        tiles: tiles(&scheme, &indices).map_err(at_group)?,
        codecs: [json!({"name": scheme.name})].into_iter().chain(values.codecs.clone()).collect(),
        duplicates_add: scheme.duplicates_add,
        structure: scheme.structure,
        id: unique_id(),
        info,
        major,
        starts,
        indices,
        values,
        iso,
    }))
}

fn value_type(scheme: &Scheme, values: &ComponentArray) -> Result<DataType> {
    let (name, stored) = (&values.name, &values.dtype);
    match stored {
        DataType::Float32 if scheme.interleaved => Ok(DataType::Complex64),
        DataType::Float64 if scheme.interleaved => Ok(DataType::Complex128),
        DataType::Complex64 | DataType::Complex128 => Ok(stored.clone()),
        _ if scheme.interleaved => {
            bail!(Damaged, "{name}: complex values cannot be stored as {stored}")
        }
        DataType::UInt8 | DataType::Int8 if scheme.boolean => Ok(DataType::Bool),
        _ if stored.is_real() => Ok(stored.clone()),
        _ => bail!(Unsupported, "{name}: sparse values of type {stored} are not supported"),
    }
}

/// Checks all that can be checked without reading a chunk.
fn check(
    scheme: &Scheme,
    info: &ArrayInfo,
    starts: &Starts,
    indices: &ComponentArray,
    values: &ComponentArray,
) -> Result<()> {
    let count = indices.len;
    let has = |member: &ComponentArray, wanted: u64| {
        let ComponentArray { name, len, .. } = member;
        ensure!(*len == wanted, Damaged, "{name} has {len} elements, not {wanted}");
        Ok(())
    };
    has(indices, scheme.count.unwrap_or(count))?;
    if !scheme.iso {
        has(values, count * (info.dtype.size() / values.dtype.size()) as u64)?;
    }
    let line_count = scheme.shape[usize::from(scheme.by_column)];
    let (first, second) = match starts {
        Starts::Pointers { pointers, numbers } => {
            has(
                pointers,
                numbers.as_ref().map_or(line_count, |numbers| numbers.len).saturating_add(1),
            )?;
            (pointers, numbers.as_ref())
        }
        Starts::PerEntry(numbers) => has(numbers, count).map(|()| (numbers, None))?,
    };
    for ComponentArray { name, dtype, .. } in [indices, first].into_iter().chain(second) {
        let is_integer = dtype.is_real() && !dtype.is_float() && *dtype != DataType::Bool;
        ensure!(is_integer, Damaged, "{name} holds {dtype}, not integers");
    }
    if let Some(structure) = scheme.structure {
        ensure!(scheme.shape[0] == scheme.shape[1], Damaged, "a symmetric matrix must be square");
        let is_unsigned =
            with_number!(&info.dtype, T => T::from_f64(-1.0).to_f64() == 0.0, else false);
        ensure!(
            structure.reflection != Reflection::Negated || !is_unsigned,
            Damaged,
            "a skew-symmetric matrix cannot be {}",
            info.dtype
        );
    }
    Ok(())
}

/// The one value that `member` holds.
async fn element(
    reading: &Reading,
    member: &ComponentArray,
    dtype: &DataType,
    stored: &DataType,
) -> Result<Arc<[u8]>> {
    let (name, len) = (&member.name, (dtype.size() / stored.size()) as u64);
    ensure!(
        member.dtype == *stored && member.len >= len,
        Damaged,
        "{name}: it does not hold one {dtype}"
    );
    Ok(member.read(reading, 0..len).await?.values[..].into())
}

/// Whole lines, about as many as share a chunk of indices.
fn tiles(scheme: &Scheme, indices: &ComponentArray) -> Result<Vec<Axis>> {
    let (major, chunks) =
        (usize::from(scheme.by_column), indices.values.tiles()[0].chunk_count().max(1));
    let axis = |(axis, &extent): (usize, &u64)| {
        Axis::regular(extent, if axis == major { extent.div_ceil(chunks) } else { extent })
    };
    scheme.shape.iter().enumerate().map(axis).collect()
}
