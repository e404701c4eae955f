//! Datatype messages. Every part of a parsed type lies inside the type that holds it.

use super::cursor::{Cursor, text, width_of};
use crate::codec::hdf5::{Bits, FloatFields};
use crate::error::{Result, bail, ensure};
use crate::grid::volume;

const DEEPEST: usize = 32;

pub struct Datatype {
    /// The bytes of one stored element. It is never zero.
    pub size: usize,
    pub class: Class,
}

pub enum Class {
    Integer {
        bits: Bits,
        signed: bool,
    },
    Float(Bits, FloatFields),
    /// An enumeration of `FALSE` and `TRUE` in one byte, as h5py writes it.
    Bool,
    Complex(Box<Datatype>),
    FixedString(Padding),
    /// Bytes, with a tag that may say what they are.
    Opaque(String),
    Compound(Vec<CompoundMember>),
    Array(Vec<u64>, Box<Datatype>),
    VariableString,
    Sequence(Box<Datatype>),
    /// The address of an object.
    Reference,
    /// A class that is not read, by its name in the plural.
    Unread(&'static str),
}

#[derive(Clone, Copy, PartialEq)]
pub enum Padding {
    /// Anything may follow the first NUL.
    Terminated,
    Nuls,
    Spaces,
}

pub struct CompoundMember {
    pub name: String,
    pub offset: usize,
    pub datatype: Datatype,
}

impl Datatype {
    pub fn parse(mut cursor: Cursor) -> Result<Self> {
        parse(&mut cursor, 0)
    }

    /// The shape of an array type, however nested, and the type of its elements.
    pub fn unnested(&self) -> (Vec<u64>, &Self) {
        let (mut shape, mut base) = (Vec::new(), self);
        while let Class::Array(dims, inner) = &base.class {
            shape.extend(dims);
            base = inner;
        }
        (shape, base)
    }

    pub fn holds_references(&self) -> bool {
        match &self.class {
            Class::Reference => true,
            Class::Array(_, base) | Class::Sequence(base) => base.holds_references(),
            Class::Compound(members) => members.iter().any(|one| one.datatype.holds_references()),
            _ => false,
        }
    }
}

fn parse(cursor: &mut Cursor, depth: usize) -> Result<Datatype> {
    ensure!(depth < DEEPEST, TooLarge, "a type is nested over {DEEPEST} levels deep");
    let (first, flags, size) = (cursor.u8()?, cursor.uint(3)?, cursor.u32()? as usize);
    let (version, count) = (first >> 4, flags as usize & 0xffff);
    ensure!((1..=5).contains(&version) && size > 0, Damaged, "a type is not valid");
    let align = if version < 3 { 8 } else { 1 };
    let base = |cursor: &mut Cursor| parse(cursor, depth + 1).map(Box::new);
    let class = match first & 0xf {
        0 => Class::Integer { bits: bits(cursor, flags, size)?, signed: flags & 8 != 0 },
        1 => float(cursor, flags, size)?,
        2 => cursor.skip(2).map(|_| Class::Unread("values of HDF5's time class"))?,
        3 => Class::FixedString(match flags & 0xf {
            0 => Padding::Terminated,
            2 => Padding::Spaces,
            _ => Padding::Nuls,
        }),
        4 => Class::Integer { bits: bits(cursor, flags, size)?, signed: false },
        5 => Class::Opaque(text(cursor.take(flags as usize & 0xff)?)),
        6 => {
            let members = (0..count).map(|_| member(cursor, version, size, depth));
            Class::Compound(members.collect::<Result<_>>()?)
        }
        7 if flags & 0xf == 0 => Class::Reference,
        7 => Class::Unread("references"),
        8 => {
            let base = base(cursor)?;
            ensure!(base.size == size, Damaged, "an enumeration differs in size from its base");
            let names = (0..count).map(|_| cursor.text(align)).collect::<Result<Vec<_>>>()?;
            let values = cursor.take(count * size)?;
            let is_bool = (names == ["FALSE", "TRUE"] && values == [0, 1])
                || (names == ["TRUE", "FALSE"] && values == [1, 0]);
            if is_bool { Class::Bool } else { base.class }
        }
        9 if flags & 0xf == 1 => base(cursor).map(|_| Class::VariableString)?,
        9 => Class::Sequence(base(cursor)?),
        10 => {
            let rank = usize::from(cursor.u8()?);
            cursor.skip_if(version < 3, 3)?;
            let dims = (0..rank).map(|_| cursor.uint(4)).collect::<Result<_>>()?;
            let array = array(dims, *base(cursor.skip_if(version < 3, 4 * rank)?)?)?;
            ensure!(array.size == size, Damaged, "an array type has the wrong size");
            array.class
        }
        11 => {
            let part = base(cursor)?;
            ensure!(2 * part.size == size, Damaged, "a complex type has the wrong size");
            if flags & 7 == 1 {
                Class::Complex(part)
            } else {
                Class::Unread("polar complex numbers")
            }
        }
        class => bail!(Unsupported, "the HDF5 type class {class} is not supported"),
    };
    Ok(Datatype { size, class })
}

fn bits(cursor: &mut Cursor, flags: u64, size: usize) -> Result<Bits> {
    let (offset, precision) = (cursor.u16()?, cursor.u16()?);
    ensure!(precision > 0 && offset + precision <= 8 * size, Damaged, "a number type is not valid");
    Ok(Bits { big_endian: flags & 1 != 0, offset: offset as u32, precision: precision as u32 })
}

fn float(cursor: &mut Cursor, flags: u64, size: usize) -> Result<Class> {
    let bits = bits(cursor, flags, size)?;
    let mut field = || cursor.take(2).map(|field| (u32::from(field[0]), u32::from(field[1])));
    let (exponent, mantissa, sign) = (field()?, field()?, flags as u32 >> 8 & 0xff);
    let fields = FloatFields { sign, exponent, mantissa, bias: cursor.u32()? };
    let inside = |(at, len): (u32, u32)| len > 0 && (at + len) as usize <= 8 * size;
    let sane = [exponent, mantissa, (sign, 1)].into_iter().all(inside);
    ensure!(sane, Damaged, "a floating-point type is not valid");
    Ok(match flags {
        _ if size > 8 || exponent.1 > 11 || mantissa.1 > 52 => {
            Class::Unread("floats wider than float64")
        }
        _ if flags & 0x40 != 0 => Class::Unread("VAX floats"),
        _ if flags >> 4 & 3 != 2 => Class::Unread("floats without an implied leading bit"),
        _ => Class::Float(bits, fields),
    })
}

fn array(dims: Vec<u64>, base: Datatype) -> Result<Datatype> {
    let size = volume(dims.iter().copied().chain([base.size as u64]));
    ensure!((1..=u32::MAX.into()).contains(&size), Damaged, "an array type has {size} bytes");
    Ok(Datatype { size: size as usize, class: Class::Array(dims, Box::new(base)) })
}

fn member(cursor: &mut Cursor, version: u8, whole: usize, depth: usize) -> Result<CompoundMember> {
    let name = cursor.text(if version < 3 { 8 } else { 1 })?;
    let offset = cursor.uint(if version < 3 { 4 } else { width_of(whole as u64) })? as usize;
    let mut dims = Vec::new();
    if version == 1 {
        let rank = usize::from(cursor.u8()?);
        let lengths = cursor.skip(11)?.take(16)?.chunks(4);
        dims.extend(lengths.take(rank).map(super::cursor::uint));
    }
    let base = parse(cursor, depth + 1)?;
    let datatype = if dims.is_empty() { base } else { array(dims, base)? };
    ensure!(offset + datatype.size <= whole, Damaged, "a field lies outside its compound");
    Ok(CompoundMember { name, offset, datatype })
}
