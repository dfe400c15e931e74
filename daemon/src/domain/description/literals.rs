//! An example of a value of each simple type, as each dialect writes it.

use super::model::{Dialect, Type};

/// It fits a field of any length.
const TEXT: &str = "A";
const GUID: &str = "01234567-89ab-cdef-0123-456789abcdef";
const DATE: &str = "2026-01-31";
const TIME: &str = "12:00:00";
const MOMENT: &str = "2026-01-31T00:00:00";
const MOMENT_IN_MILLISECONDS: &str = "1769817600000";

pub fn json_string(text: &str) -> String {
    serde_json::Value::from(text).to_string()
}

/// A value in an OData URL.
pub fn in_url(of: &Type, dialect: Dialect) -> String {
    if let Some(member) = &of.example {
        return format!("{}'{}'", of.name, member.trim_matches('"'));
    }
    let is_v4 = dialect == Dialect::OData4;
    match (of.name.as_str(), is_v4) {
        ("Boolean", _) => "true".into(),
        ("Int64", false) => "1L".into(),
        ("Decimal", false) => format!("{}M", decimal(of)),
        ("Decimal", true) => decimal(of).into(),
        ("Double", false) => "1.5d".into(),
        ("Single" | "Float", false) => "1.5f".into(),
        ("Double" | "Single", true) => "1.5".into(),
        ("Byte" | "SByte" | "Int16" | "Int32" | "Int64", _) => "1".into(),
        ("Guid", false) => format!("guid'{GUID}'"),
        ("Guid", true) => GUID.into(),
        ("DateTime", _) => format!("datetime'{MOMENT}'"),
        ("DateTimeOffset", false) => format!("datetimeoffset'{MOMENT}Z'"),
        ("DateTimeOffset", true) => format!("{MOMENT}Z"),
        ("Date", _) => DATE.into(),
        ("Time", _) => "time'PT12H00M00S'".into(),
        ("TimeOfDay", _) => TIME.into(),
        ("Duration", _) => "duration'PT1H'".into(),
        ("Binary", false) => "binary'41'".into(),
        ("Binary", true) => "binary'QQ=='".into(),
        _ => format!("'{TEXT}'"),
    }
}

/// A value in JSON, apart from the lists around it.
pub fn in_json(of: &Type, dialect: Dialect) -> String {
    if let Some(example) = &of.example {
        return example.clone();
    }
    if dialect == Dialect::OpenApi {
        return by_schema(of);
    }
    let number = |digits: &str| match dialect {
        Dialect::OData4 => digits.to_owned(),
        _ => json_string(digits),
    };
    match of.name.as_str() {
        "Boolean" => "true".into(),
        "Byte" | "SByte" | "Int16" | "Int32" => "1".into(),
        "Int64" => number("1"),
        "Decimal" => number(decimal(of)),
        "Double" | "Single" | "Float" => number("1.5"),
        "Guid" => json_string(GUID),
        "DateTime" if dialect == Dialect::OData2 => {
            format!("\"/Date({MOMENT_IN_MILLISECONDS})/\"")
        }
        "DateTime" => json_string(MOMENT),
        "DateTimeOffset" => format!("\"{MOMENT}Z\""),
        "Date" => json_string(DATE),
        "Time" => json_string("PT12H00M00S"),
        "TimeOfDay" => json_string(TIME),
        "Duration" => json_string("PT1H"),
        "Binary" => json_string("QQ=="),
        name if name.starts_with("Geo") => r#"{"type":"Point","coordinates":[1,1]}"#.into(),
        _ => json_string(TEXT),
    }
}

/// Some decimals have no digit before the point.
fn decimal(of: &Type) -> &'static str {
    match of.facets.split_once(',') {
        Some((precision, scale)) if precision == scale => "0.1",
        _ => "1",
    }
}

fn by_schema(of: &Type) -> String {
    match (of.name.as_str(), of.facets.as_str()) {
        ("boolean", _) => "true".into(),
        ("integer" | "number", _) => "1".into(),
        ("object", _) => "{}".into(),
        (_, "uuid") => json_string(GUID),
        (_, "date") => json_string(DATE),
        (_, "time") => format!("\"{TIME}Z\""),
        (_, "date-time") => format!("\"{MOMENT}Z\""),
        (_, "email") => json_string("a@example.com"),
        (_, "uri" | "url") => json_string("https://example.com/"),
        (_, "byte") => json_string("QQ=="),
        (_, "int64" | "decimal") => json_string("1"),
        _ => json_string(TEXT),
    }
}
