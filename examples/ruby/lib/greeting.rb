# frozen_string_literal: true

# Says hello in a few languages.
module Greeting
  WORDS = { "en" => "Hello", "de" => "Hallo", "sv" => "Hej" }.freeze

  # Nil for a language that it does not know.
  def self.for(name, language)
    "#{WORDS[language]}, #{name}!" if WORDS.key?(language)
  end
end
