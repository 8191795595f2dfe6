//! One declared field.

use proc_macro2::{Ident, TokenStream};
use quote::{ToTokens, quote};
use syn::{Attribute, GenericArgument, PathArguments, Type};

use crate::names;

#[derive(Clone)]
pub struct Field {
    pub attributes: Vec<Attribute>,
    pub name: Ident,
    pub kind: Kind,
    /// An alias of its type, from [`vet`](super::vet::vet).
    pub vetted: Option<Ident>,
}

#[derive(Clone)]
pub enum Kind {
    /// `str` or `[u8]`.
    Text(Type),
    /// An `Option` of one of those.
    OptionalText(Type),
    /// A type parameter that is bound by `Field`, and so may stand for text.
    Generic(Type),
    /// Any sized type, which is passed by value.
    Value(Type),
}

impl Kind {
    pub fn text(ty: &Type) -> Option<Self> {
        is_text(ty).then(|| Self::Text(ty.clone()))
    }

    pub fn optional_text(ty: &Type) -> Option<Self> {
        is_text(ty).then(|| Self::OptionalText(ty.clone()))
    }
}

/// Sees through the invisible groups that `macro_rules!` wraps types in.
pub fn bare(ty: &Type) -> &Type {
    match ty {
        Type::Group(group) => bare(&group.elem),
        _ => ty,
    }
}

pub fn as_ident(ty: &Type) -> Option<&Ident> {
    match bare(ty) {
        Type::Path(path) if path.qself.is_none() => path.path.get_ident(),
        _ => None,
    }
}

fn is_text(ty: &Type) -> bool {
    match bare(ty) {
        Type::Slice(slice) => as_ident(&slice.elem).is_some_and(|name| name == "u8"),
        _ => as_ident(ty).is_some_and(|name| name == "str"),
    }
}

/// The `T` of an `Option<T>`.
pub fn inside_option(ty: &Type) -> Option<&Type> {
    let Type::Path(path) = bare(ty) else {
        return None;
    };
    let last = path
        .path
        .segments
        .last()
        .filter(|last| last.ident == "Option")?;
    let PathArguments::AngleBracketed(arguments) = &last.arguments else {
        return None;
    };
    match arguments.args.first()? {
        GenericArgument::Type(inner) => Some(inner),
        _ => None,
    }
}

impl Field {
    pub fn new(name: Ident, kind: Kind) -> Self {
        Self {
            attributes: Vec::new(),
            name,
            kind,
            vetted: None,
        }
    }

    pub fn text(name: &str) -> Self {
        Self::new(
            Ident::new(name, proc_macro2::Span::call_site()),
            Kind::Text(syn::parse_quote!(str)),
        )
    }

    pub fn borrows(&self) -> bool {
        !matches!(self.kind, Kind::Value(_))
    }

    /// The type that implements `stormy::Field`.
    pub fn ty(&self) -> TokenStream {
        self.vetted
            .as_ref()
            .map_or_else(|| self.unvetted_ty(), ToTokens::to_token_stream)
    }

    /// For `where` clauses, in which the compiler does not see through the alias.
    pub fn unvetted_ty(&self) -> TokenStream {
        match &self.kind {
            Kind::OptionalText(ty) => quote!(::stormy::Optional<#ty>),
            Kind::Text(ty) | Kind::Generic(ty) | Kind::Value(ty) => ty.to_token_stream(),
        }
    }

    /// The type that user code sees.
    pub fn seen_as(&self, lifetime: &TokenStream) -> TokenStream {
        match &self.kind {
            Kind::Text(ty) => quote!(&#lifetime #ty),
            Kind::OptionalText(ty) => quote!(::core::option::Option<&#lifetime #ty>),
            Kind::Generic(ty) => quote!(::stormy::Ref<#lifetime, #ty>),
            Kind::Value(ty) => ty.to_token_stream(),
        }
    }

    /// `value`, ready to sit beside values that borrow for less long.
    pub fn shortened(&self, value: &TokenStream) -> TokenStream {
        match &self.kind {
            Kind::Generic(ty) => quote!(<#ty as ::stormy::Field>::shorten(#value)),
            _ => value.clone(),
        }
    }

    /// The type as it was declared, for messages.
    pub fn type_name(&self) -> String {
        let tokens = match &self.kind {
            Kind::OptionalText(ty) => quote!(Option<#ty>),
            Kind::Text(ty) | Kind::Generic(ty) | Kind::Value(ty) => ty.to_token_stream(),
        };
        let spaced = [
            (" <", "<"),
            ("< ", "<"),
            (" >", ">"),
            (" ::", "::"),
            (":: ", "::"),
            (" ,", ","),
            ("& ", "&"),
        ];
        spaced
            .iter()
            .fold(tokens.to_string(), |text, (loose, tight)| {
                text.replace(loose, tight)
            })
    }

    pub fn signature(&self) -> String {
        format!("{}: {}", names::text(&self.name), self.type_name())
    }
}
