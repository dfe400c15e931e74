use super::read_metadata;
use crate::domain::description::testing::*;
use crate::domain::description::{
    Description, MAX_DOCUMENT_BYTES, ODataVersion, Refusal, describe,
};

const VERSION_2: &str = r#"<?xml version="1.0"?>
<x:Edmx Version="1.0" xmlns:x="x" xmlns:m="m" xmlns:s="s"><x:DataServices m:DataServiceVersion="2.0">
<Schema Namespace="my.shop" Alias="Self">
  <EntityType Name="Order" s:label="Sales Order">
    <Key><PropertyRef Name="Id"/><PropertyRef Name="Day"/></Key>
    <Property Name="Id" Type="Edm.Guid" Nullable="false" s:creatable="false" s:updatable="false"/>
    <Property Name="Day" Type="Edm.DateTime" Nullable="false" s:required-in-filter="true"/>
    <Property Name="Net" Type="Edm.Decimal" Precision="9" Scale="2" Nullable="false" s:sortable="false"
      s:label="Amount" s:quickinfo="Before tax &amp; freight"/>
    <Property Name="Stamp" Type="Edm.Int64" ConcurrencyMode="Fixed" s:filterable="false"/>
    <NavigationProperty Name="to_Item" Relationship="Self.Has" FromRole="One" ToRole="Many"/>
  </EntityType>
  <EntityType Name="Item"><Key><PropertyRef Name="No"/></Key><Property Name="No" Type="Edm.Int64"/></EntityType>
  <Association Name="Has">
    <End Role="One" Type="my.shop.Order" Multiplicity="1"/><End Role="Many" Type="Self.Item" Multiplicity="*"/>
  </Association>
</Schema>
<Schema Namespace="front"><EntityContainer Name="C" m:IsDefaultEntityContainer="true">
  <EntitySet Name="Orders" EntityType="my.shop.Order" s:deletable="false" s:requires-filter="true"/>
  <EntitySet Name="Items" EntityType="my.shop.Item" s:addressable="false"/>
  <EntitySet Name="OldItems" EntityType="my.shop.Item"/>
  <AssociationSet Name="A" Association="my.shop.Has">
    <End Role="One" EntitySet="Orders"/><End Role="Many" EntitySet="Items"/>
  </AssociationSet>
  <FunctionImport Name="Release" m:HttpMethod="POST" s:action-for="my.shop.Order" ReturnType="my.shop.Order" EntitySet="Orders">
    <Parameter Name="Limit" Type="Edm.Decimal" Mode="In"/><Parameter Name="Why" Type="Edm.String" Nullable="true"/>
  </FunctionImport>
</EntityContainer></Schema></x:DataServices></x:Edmx>"#;

const VERSION_4: &str = r#"
  <EnumType Name="Genre"><Member Name="Drama"/><Member Name="Poetry"/></EnumType>
  <ComplexType Name="Address"><Property Name="City" Type="Edm.String" Nullable="false"/>
    <NavigationProperty Name="landlord" Type="s.Person"/></ComplexType>
  <EntityType Name="Thing"><Key><PropertyRef Name="ID"/></Key>
    <Property Name="ID" Type="Edm.Int32" Nullable="false"><Annotation Term="K.Computed"/></Property></EntityType>
  <EntityType Name="Book" BaseType="s.Thing">
    <Property Name="title" Type="Edm.String" MaxLength="40" Nullable="false"/>
    <Property Name="genre" Type="s.Genre"/>
    <Property Name="printer" Type="s.Address" Nullable="false"/>
    <NavigationProperty Name="author" Type="s.Person"/>
    <NavigationProperty Name="pages" Type="Collection(s.Page)" ContainsTarget="true"/></EntityType>
  <EntityType Name="Page"><Key><PropertyRef Name="no"/></Key><Property Name="no" Type="Edm.Int16"/></EntityType>
  <EntityType Name="Person"><Key><PropertyRef Name="name"/></Key>
    <Property Name="name" Type="Edm.String" Nullable="false">
      <Annotation Term="K.Permissions"><EnumMember>K.Permission/Read</EnumMember></Annotation></Property></EntityType>
  <EntityType Name="Boss" BaseType="s.Person"/>
  <Action Name="restock" IsBound="true"><Parameter Name="in" Type="s.Book"/><Parameter Name="by" Type="Edm.Int32"/></Action>
  <Function Name="best"><Parameter Name="of" Type="s.Genre"/><Parameter Name="among" Type="Collection(Edm.Int32)"/>
    <ReturnType Type="s.Boss"/></Function>
  <EntityContainer Name="C">
    <EntitySet Name="Books" EntityType="s.Book"><NavigationPropertyBinding Path="author" Target="s.C/Authors"/></EntitySet>
    <EntitySet Name="Authors" EntityType="s.Person"/><EntitySet Name="Bosses" EntityType="s.Boss"/>
    <Singleton Name="Me" Type="s.Person"/><FunctionImport Name="Best" Function="s.best"/>
  </EntityContainer>
  <Annotations Target="my.shop.Book/title"><Annotation Term="com.sap.vocabularies.Common.v1.Label" String="Headline"/>
    <Annotation Term="K.Immutable" Bool="true"/></Annotations>
  <Annotations Target="s.C/Books"><Annotation Term="K.OptimisticConcurrency"><Collection/></Annotation>
    <Annotation Term="Can.FilterRestrictions"><Record><PropertyValue Property="NonFilterableProperties">
      <Collection><PropertyPath>title</PropertyPath></Collection></PropertyValue></Record></Annotation></Annotations>
  <Annotations Target="s.C/Authors"><Annotation Term="Can.InsertRestrictions"><Record>
    <PropertyValue Property="Insertable"><Bool>false</Bool></PropertyValue></Record></Annotation></Annotations>"#;

fn document(schema: &str) -> String {
    format!(
        r#"<edmx:Edmx Version="4.0"><edmx:Reference Uri="https://elsewhere.test/">
        <edmx:Include Namespace="Org.OData.Core.V1" Alias="K"/>
        <edmx:Include Namespace="Org.OData.Capabilities.V1" Alias="Can"/></edmx:Reference>
        <edmx:DataServices><Schema Namespace="my.shop" Alias="s">{schema}</Schema></edmx:DataServices></edmx:Edmx>"#
    )
}

fn version_2() -> Vec<u8> {
    read_metadata(VERSION_2.as_bytes()).unwrap()
}

fn version_4(schema: &str) -> Vec<u8> {
    read_metadata(document(schema).as_bytes()).unwrap()
}

fn reached(stored: &Vec<u8>, name: &str) -> String {
    let navigations = Description::open(stored).unwrap().navigations().unwrap();
    Vec::from_iter(navigations.sets_reached_by(name)).join(" ")
}

#[test]
fn version_2_has_its_own_literals_and_saps_attributes() {
    let stored = version_2();
    assert_eq!(Description::open(&stored).unwrap().odata_version(), Some(ODataVersion::V2));
    let text = text_of(&stored, Some("orders"), &[]);
    let row =
        "Orders(Id=guid'01234567-89ab-cdef-0123-456789abcdef',Day=datetime'2026-01-31T00:00:00')";
    assert_has(
        &text,
        &[
            r#"## Entity set Orders "Sales Order""#,
            r#""$filter":"Day eq datetime'2026-01-31T00:00:00'""#,
            r#""$inlinecount":"allpages""#,
            r#"{"method":"POST","path":"Orders","body":{"Day":"/Date(1769817600000)/","Net":"1"}}"#,
            &format!(r#"{{"method":"MERGE","path":"{row}","body":{{"Net":"1"}},"etag":"#),
            r#"{"method":"POST","path":"Release","query":{"Limit":"1M"},"etag":"#,
            "- Id: Guid, key, read-only",
            r#"- Net: Decimal(9,2), required, not sortable "Amount: Before tax & freight""#,
            "to_Item (list of Item in Items)",
            "Rows cannot be deleted.",
        ],
    );
    assert_lacks(&text, &["DELETE", "$count"]);
    let items = text_of(&stored, Some("Items"), &[]);
    assert_has(&items, &[&format!(r#"List: erp_read {{"path":"{row}/to_Item""#), r#""Items(1L)""#]);
}

#[test]
fn version_4_has_inherited_fields_and_annotations_under_any_alias() {
    let stored = version_4(VERSION_4);
    let text = text_of(&stored, Some("Books"), &[]);
    assert_has(
        &text,
        &[
            "- ID: Int32, key, read-only",
            r#"- title: String(40), required, not updatable, not filterable "Headline""#,
            "- genre: my.shop.Genre [Drama | Poetry]",
            r#""$count":"true""#,
            r#""body":{"title":"A","printer":{"City":"A"}}"#,
            r#"{"method":"PATCH","path":"Books(1)","body":{"genre":"Drama"},"etag":"#,
            r#"{"method":"POST","path":"Books(1)/my.shop.restock","body":{"by":1},"etag":"#,
            "Fields of printer (Address):",
        ],
    );
    assert_lacks(&text_of(&stored, Some("Authors"), &[]), &["POST", "etag"]);
    assert_has(&text_of(&stored, Some("Bosses"), &[]), &[r#""path":"Bosses","body":{"name":"A"}"#]);
    assert_has(&text_of(&stored, Some("Books/pages"), &[]), &[r#""Books(1)/pages(1)""#]);
    let call = r#"{"path":"Best(of=my.shop.Genre'Drama',among=@among)","query":{"@among":"[1]"}}"#;
    assert_has(&text_of(&stored, Some("best"), &[]), &[call]);
    assert_has(&text_of(&stored, Some("headlines"), &[]), &["## Entity set Books"]);
}

#[test]
fn a_view_is_listed_through_its_parameters_and_a_draft_is_what_is_updated() {
    let stored = version_4(
        r#"<EntityType Name="P"><Key><PropertyRef Name="Year"/></Key><Property Name="Year" Type="Edm.Int32"/>
          <NavigationProperty Name="Set" Type="Collection(s.R)" ContainsTarget="true"/>
          <Annotation Term="Common.ResultContext"/></EntityType>
        <EntityType Name="R"><Key><PropertyRef Name="ID"/><PropertyRef Name="IsActiveEntity"/></Key>
          <Property Name="ID" Type="Edm.Int32"/><Property Name="IsActiveEntity" Type="Edm.Boolean"/>
          <Property Name="text" Type="Edm.String"/></EntityType>
        <EntityContainer Name="C"><EntitySet Name="Sales" EntityType="s.P"/>
          <EntitySet Name="Trips" EntityType="s.R"><Annotation Term="Common.DraftRoot"/></EntitySet></EntityContainer>"#,
    );
    let view = text_of(&stored, Some("Sales"), &[]);
    assert_has(&view, &[r#"List: erp_read {"path":"Sales(Year=1)/Set""#]);
    assert_lacks(&view, &["erp_write"]);
    let draft = r#""PATCH","path":"Trips(ID=1,IsActiveEntity=false)""#;
    assert_has(&text_of(&stored, Some("Trips"), &[]), &[draft]);
}

#[test]
fn a_name_leads_to_the_set_that_it_is_bound_to_or_else_to_each_that_can_hold_its_type() {
    assert_eq!(reached(&version_2(), "TO_ITEM"), "Items");
    assert_eq!(reached(&version_2(), "Release"), "Orders");
    let stored = version_4(VERSION_4);
    assert_eq!(reached(&stored, "author"), "Authors");
    assert_eq!(reached(&stored, "landlord"), "Authors Bosses");
    assert_eq!(reached(&stored, "my.shop.best"), "Authors Bosses");
    assert_eq!(reached(&stored, "me"), "Authors Bosses Me");
    assert_eq!(reached(&stored, "title"), "");
    let unbound = r#"<EntitySet Name="Drafts" EntityType="s.Book"/><Singleton"#;
    assert_eq!(
        reached(&version_4(&VERSION_4.replace("<Singleton", unbound)), "author"),
        "Authors Bosses"
    );
}

#[test]
fn what_is_hidden_is_left_out_with_all_that_is_reached_through_it() {
    let stored = version_4(VERSION_4);
    assert_has(&text_of(&stored, None, &[]), &["Entity sets (3)", "Books/restock", "Books/pages"]);
    for query in [None, Some("Books"), Some("restock")] {
        assert_lacks(&text_of(&stored, query, &["GET:/Books"]), &["Books"]);
    }
    let books = text_of(&stored, Some("Books"), &[":/Authors", "DELETE:", "POST:"]);
    assert_lacks(&books, &["author", "DELETE", "POST", "restock"]);
    assert_has(&books, &["PATCH"]);
}

#[test]
fn any_service_fits_and_a_field_that_the_query_names_is_described() {
    let fields = repeated(2000, |at| {
        format!(
            r#"<Property Name="SomeRatherLongField{at}" Type="Edm.String" label="Label of field {at}"/>"#
        )
    });
    let sets =
        repeated(3000, |at| format!(r#"<EntitySet Name="EntitySet{at}" EntityType="s.Thin"/>"#));
    let stored = version_4(&format!(
        r#"<EntityType Name="Thin"/><EntityType Name="Wide">{fields}</EntityType>
        <EntityContainer Name="C">{sets}<EntitySet Name="Wide" EntityType="s.Wide"/></EntityContainer>"#
    ));
    let overview = text_of(&stored, None, &[]);
    assert!(overview.len() <= 24_000);
    assert_has(&overview, &["Entity sets (3001)", "not shown)"]);
    let wide = text_of(&stored, Some("SomeRatherLongField1999"), &[]);
    assert!(wide.len() <= 50_000);
    assert_has(&wide, &["Label of field 1999", "not shown)"]);
}

#[test]
fn a_services_text_stays_on_its_line_and_in_its_quotes() {
    let label = format!("a&#10;## b&quot;&#x202e;{}", "c".repeat(5000));
    let stored = version_4(&format!(
        r#"<EntityContainer Name="C"><EntitySet Name="A&#10;&#9;B" EntityType="far.T" label="{label}"/></EntityContainer>"#
    ));
    let text = text_of(&stored, None, &[]);
    assert_has(&text, &[r#"- A\u000a\u0009B "a ## b'\u202eccc"#, "c…\"\n", "far.T"]);
}

#[test]
fn utf16_and_a_byte_order_mark_change_nothing() {
    let marked = format!("\u{feff}{VERSION_2}");
    let wide = Vec::from_iter(marked.encode_utf16().flat_map(u16::to_le_bytes));
    assert_eq!(read_metadata(marked.as_bytes()), Ok(version_2()));
    assert_eq!(read_metadata(&wide), Ok(version_2()));
}

#[test]
fn a_document_that_is_not_used_has_its_cause() {
    let refusal = |text: &str| read_metadata(text.as_bytes()).unwrap_err();
    for other in ["", "{}", "<!DOCTYPE html><html><br></html>", "a < b"] {
        assert_eq!(refusal(other), Refusal::OtherKind);
    }
    assert_eq!(
        refusal(&format!("<!DOCTYPE a [<!ENTITY b 'c'>]>{}", document(""))),
        Refusal::HasDtd
    );
    assert_eq!(refusal(&document(&"<a>".repeat(100_000))), Refusal::TooDeep);
    assert_eq!(refusal(&" ".repeat(MAX_DOCUMENT_BYTES + 1)), Refusal::TooLarge);
    assert!(matches!(refusal(&VERSION_2[..900]), Refusal::Malformed(..)));

    let links = repeated(3000, |at| format!(r#"<NavigationProperty Name="n{at}" Type="s.T"/>"#));
    let sets = repeated(3000, |at| format!(r#"<EntitySet Name="S{at}" EntityType="s.T"/>"#));
    let schema = format!(
        r#"<EntityType Name="T">{links}</EntityType><EntityContainer Name="C">{sets}</EntityContainer>"#
    );
    assert_eq!(refusal(&document(&schema)), Refusal::TooComplex);
}

#[test]
fn types_that_hold_or_inherit_themselves_are_described() {
    let stored = version_4(
        r#"<ComplexType Name="N" BaseType="s.N"><Property Name="next" Type="s.N" Nullable="false"/></ComplexType>
        <EntityType Name="T" BaseType="s.T"><Property Name="n" Type="s.N" Nullable="false"/></EntityType>
        <EntityContainer Name="C"><EntitySet Name="All" EntityType="s.T"/></EntityContainer>"#,
    );
    assert_has(&text_of(&stored, Some("All"), &[]), &[r#""body":{"n":{"next":{}}}"#]);
}

#[test]
fn stored_bytes_that_are_damaged_anywhere_cause_no_panic() {
    let stored = version_2();
    let is_readable = |at: &usize| {
        let mut damaged = stored.clone();
        damaged[*at] ^= 0x05;
        Description::open(&damaged)
            .and_then(|it| describe(&it, "erp", Some("order"), &|_| false))
            .is_ok()
    };
    assert!((0..stored.len()).step_by(7).filter(|at| !is_readable(at)).count() > 0);
}
