//! Reading a word such as `read-only` however a person has spelled it: `Read_Only`, `readonly`.

use serde::de::{self, Deserialize, DeserializeOwned, IntoDeserializer, Visitor, value};

/// Reads one of an enum's words. An error lists them.
pub fn word<T: DeserializeOwned>(typed: &str) -> Result<T, value::Error> {
    T::deserialize(Typed(typed))
}

/// The same for a setting.
pub fn optional<'de, D: de::Deserializer<'de>, T: DeserializeOwned>(
    deserializer: D,
) -> Result<Option<T>, D::Error> {
    let typed = Option::<String>::deserialize(deserializer)?;
    typed.map(|typed| word(&typed).map_err(de::Error::custom)).transpose()
}

struct Typed<'a>(&'a str);

impl<'de> de::Deserializer<'de> for Typed<'_> {
    type Error = value::Error;

    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Self::Error> {
        visitor.visit_str(self.0)
    }

    fn deserialize_enum<V: Visitor<'de>>(
        self,
        _name: &'static str,
        words: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, Self::Error> {
        let letters = |word: &str| word.to_lowercase().replace(['-', '_', ' '], "");
        let meant = words.iter().copied().find(|word| letters(word) == letters(self.0));
        visitor.visit_enum(meant.unwrap_or(self.0).into_deserializer())
    }

    serde::forward_to_deserialize_any! {
        bool i8 i16 i32 i64 u8 u16 u32 u64 f32 f64 char str string bytes byte_buf option unit
        unit_struct newtype_struct seq tuple tuple_struct map struct identifier ignored_any
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Mode;

    #[test]
    fn case_and_separators_do_not_count_and_a_refusal_lists_the_words() {
        for typed in ["read-only", "READ_ONLY", "ReadOnly", " read only"] {
            assert_eq!(word(typed), Ok(Mode::ReadOnly), "{typed}");
        }
        assert!(word::<Mode>("read").unwrap_err().to_string().contains("`read-only`"));
    }
}
