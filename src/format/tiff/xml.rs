//! The XML that TIFF tags hold. Elements are known by their local names, whatever the schema's year.

use std::str::FromStr;

use roxmltree::{Document, Node};

use crate::error::{Result, error};

pub fn parse(text: &str) -> Result<Document<'_>> {
    Document::parse(text).map_err(|cause| error!(Damaged, "it is not valid XML: {cause}"))
}

pub fn children<'a, 'text>(
    node: Node<'a, 'text>,
    name: &'static str,
) -> impl Iterator<Item = Node<'a, 'text>> {
    node.children().filter(move |child| child.tag_name().name() == name)
}

pub fn number<T: FromStr>(node: Node, attribute: &str) -> Option<T> {
    node.attribute(attribute)?.trim().parse().ok()
}
