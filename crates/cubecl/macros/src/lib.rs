//! The `#[kernel]` attribute. Use it through `async-ze-cubecl`.

mod parameter;

use proc_macro2::TokenStream;
use quote::{format_ident, quote};
use syn::ext::IdentExt;
use syn::{Error, Expr, FnArg, GenericParam, ItemFn, Result, ReturnType, Visibility, parse_quote};

use crate::parameter::{Kind, Parameter};

/// Makes a `#[cube]` function a kernel of async-ze.
///
/// The name then stands for a function that takes the `#[comptime]` parameters, and returns a checked
/// `LazyKernel` whose arguments are the others. `#[kernel(group = 64)]` or `#[kernel(group = [x, y])]`
/// requires a size of group, which may depend on the `#[comptime]` parameters.
#[proc_macro_attribute]
pub fn kernel(
    options: proc_macro::TokenStream,
    function: proc_macro::TokenStream,
) -> proc_macro::TokenStream {
    let mut group = None;
    let parser = syn::meta::parser(|option| {
        if !option.path.is_ident("group") {
            return Err(option.error("the only option of a kernel is `group`"));
        }
        group = Some(option.value()?.parse()?);
        Ok(())
    });
    syn::parse_macro_input!(options with parser);
    let expanded = expand(group, syn::parse_macro_input!(function));
    expanded.unwrap_or_else(Error::into_compile_error).into()
}

fn expand(group: Option<Expr>, mut body: ItemFn) -> Result<TokenStream> {
    if let ReturnType::Type(_, ty) = &body.sig.output {
        let advice = "a kernel returns nothing: write its result to a `&mut [E]`";
        return Err(Error::new_spanned(ty, advice));
    }
    let parameters = body.sig.inputs.iter().map(Parameter::parse);
    let parameters = parameters.collect::<Result<Vec<_>>>()?;
    // A parameter that the group is made of is used, even if the body does not name it.
    let in_group = quote!(#group).to_string();
    for (input, parameter) in body.sig.inputs.iter_mut().zip(&parameters) {
        let mut words = in_group.split(|letter: char| !letter.is_alphanumeric() && letter != '_');
        if let (FnArg::Typed(input), true) = (input, words.any(|word| parameter.name == word)) {
            input.attrs.push(parse_quote!(#[allow(unused_variables)]));
        }
    }

    // The function that users call takes the name, the visibility and the documentation.
    let (name, text) = (body.sig.ident.clone(), body.sig.ident.unraw().to_string());
    let inner = format_ident!("__cube_{text}");
    body.sig.ident = inner.clone();
    let visibility = std::mem::replace(&mut body.vis, Visibility::Inherited);
    let docs: Vec<_> = (body
        .attrs
        .extract_if(.., |each| each.path().is_ident("doc")))
    .collect();

    let mut generics = body.sig.generics.clone();
    for host in parameters.iter().filter_map(Parameter::host_number) {
        let bound = parse_quote!(#host: ::async_ze_cubecl::__private::Pod);
        generics.make_where_clause().predicates.push(bound);
    }
    let (declared, _, bounds) = generics.split_for_impl();
    let passed = generics.params.iter().filter_map(|each| match each {
        GenericParam::Type(each) => Some(&each.ident),
        GenericParam::Const(each) => Some(&each.ident),
        GenericParam::Lifetime(_) => None,
    });

    let comptime: Vec<_> = (parameters.iter().filter(|each| each.kind == Kind::Comptime)).collect();
    let inputs = (comptime.iter()).map(|Parameter { name, ty, .. }| quote!(#name: #ty));
    // Nested pairs can be hashed however many there are.
    let key = (comptime.iter()).fold(
        quote!(()),
        |rest, Parameter { name, .. }| quote!((#name, #rest)),
    );
    let types = parameters.iter().filter_map(Parameter::host_type);
    let declarations = parameters.iter().map(Parameter::declaration);
    let arguments = parameters.iter().map(Parameter::argument);
    let group = match group {
        Some(group) => quote!(Some(::async_ze_cubecl::__private::Grid::new(#group))),
        None => quote!(None),
    };
    Ok(quote! {
        #[cubecl::prelude::cube]
        #body

        #(#docs)*
        #[must_use = "this only names the kernel"]
        #[allow(clippy::multiple_bound_locations)]
        #visibility fn #name #declared(#(#inputs),*)
            -> ::async_ze_cubecl::__private::LazyKernel<(#(#types,)*)>
        #bounds
        {
            ::async_ze_cubecl::__private::cached(#text, #key, |#key| {
                let mut __definition = ::async_ze_cubecl::__private::Definition::new(#text, #group)?;
                #(#declarations)*
                #inner::expand::<#(#passed),*>(__definition.scope(), #(#arguments),*);
                Ok(__definition)
            })
        }
    })
}
