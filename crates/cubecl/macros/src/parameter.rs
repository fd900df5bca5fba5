//! What a kernel's parameter is in the function and in a launch.

use proc_macro2::TokenStream;
use quote::quote;
use syn::ext::IdentExt;
use syn::{Error, FnArg, Ident, Pat, Result, Type};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    Comptime,
    Scalar,
    Slice,
    SliceMut,
}

pub struct Parameter {
    pub name: Ident,
    pub kind: Kind,
    /// Its type, or for a slice that of an element.
    pub ty: Type,
}

impl Parameter {
    pub fn parse(input: &FnArg) -> Result<Self> {
        let FnArg::Typed(input) = input else {
            return Err(Error::new_spanned(input, "a kernel takes no `self`"));
        };
        let Pat::Ident(pattern) = &*input.pat else {
            return Err(Error::new_spanned(
                &input.pat,
                "a kernel's parameter needs a name",
            ));
        };
        let is_comptime = input
            .attrs
            .iter()
            .any(|each| each.path().is_ident("comptime"));
        let (kind, ty) = match &*input.ty {
            ty if is_comptime => (Kind::Comptime, ty),
            Type::Reference(reference) => match (&*reference.elem, reference.mutability) {
                (Type::Slice(slice), None) => (Kind::Slice, &*slice.elem),
                (Type::Slice(slice), Some(_)) => (Kind::SliceMut, &*slice.elem),
                (other, _) => {
                    let rule =
                        "a kernel takes numbers, `&[E]`, `&mut [E]` and `#[comptime]` values";
                    return Err(Error::new_spanned(other, rule));
                }
            },
            ty => (Kind::Scalar, ty),
        };
        let (name, ty) = (pattern.ident.clone(), ty.clone());
        Ok(Self { name, kind, ty })
    }

    fn is_named(&self, name: &str) -> bool {
        let Type::Path(ty) = &self.ty else {
            return false;
        };
        ty.path
            .segments
            .last()
            .is_some_and(|last| last.ident == name)
    }

    /// The number that a launch takes, alone or as a buffer's element.
    pub fn host_number(&self) -> Option<TokenStream> {
        let ty = &self.ty;
        Some(match self.kind {
            Kind::Comptime => return None,
            _ if self.is_named("usize") => quote!(u32),
            _ if self.is_named("isize") => quote!(i32),
            _ if self.is_named("Vector") || self.is_named("Atomic") => {
                quote!(<#ty as cubecl::prelude::CubePrimitive>::Scalar)
            }
            _ => quote!(#ty),
        })
    }

    /// Its place in the `LazyKernel`'s type. CubeCL updates atomics through shared references.
    pub fn host_type(&self) -> Option<TokenStream> {
        let number = self.host_number()?;
        Some(match self.kind {
            Kind::Comptime | Kind::Scalar => number,
            Kind::Slice if !self.is_named("Atomic") => {
                quote!(::async_ze_cubecl::__private::In<#number>)
            }
            _ => quote!(::async_ze_cubecl::__private::InOut<#number>),
        })
    }

    /// The statement that adds it to the definition.
    pub fn declaration(&self) -> TokenStream {
        let (Self { name, ty, .. }, text) = (self, self.name.unraw().to_string());
        match self.kind {
            Kind::Comptime => quote!(),
            Kind::Scalar => quote!(let #name = __definition.scalar::<#ty>(#text);),
            Kind::Slice => quote!(let #name = __definition.slice::<#ty>(#text);),
            Kind::SliceMut => quote!(let mut #name = __definition.slice::<#ty>(#text);),
        }
    }

    /// What the expanded function gets for it.
    pub fn argument(&self) -> TokenStream {
        let name = &self.name;
        match self.kind {
            Kind::Comptime | Kind::Scalar => quote!(#name),
            Kind::Slice => quote!(&#name),
            Kind::SliceMut => quote!(&mut #name),
        }
    }
}
