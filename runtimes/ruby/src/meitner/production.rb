# frozen_string_literal: true

module Meitner
  # The variables that a production host gives an app. Those that the function has already are left alone.
  module Production
    STAGES = %w[RAILS_ENV APP_ENV RACK_ENV].freeze
    # Rails sizes its database pool by the last of these.
    RAILS = { "RAILS_LOG_TO_STDOUT" => "1", "RAILS_SERVE_STATIC_FILES" => "1", "RAILS_MAX_THREADS" => "16" }.freeze
    # The build leaves a random value here.
    SECRET_FILE = ".bundle/secret_key_base"

    class << self
      def apply_stage
        stage = ENV.values_at(*STAGES).compact.first || "production"
        STAGES.each { ENV[_1] ||= stage }
      end

      def apply(root)
        apply_stage
        return unless rails?(root)

        RAILS.each { |name, value| ENV[name] ||= value }
        secret = "#{root}/#{SECRET_FILE}"
        ENV["SECRET_KEY_BASE"] ||= File.read(secret) if File.file?(secret) && !credentials?(root)
      end

      def rails?(root)
        file = "#{root}/config/application.rb"
        File.file?(file) && File.binread(file).include?("Rails::Application")
      end

      private

      # Rails would prefer SECRET_KEY_BASE to the value in the app's credentials.
      def credentials?(root)
        ENV.key?("RAILS_MASTER_KEY") || Dir.glob("config/{master,credentials/#{ENV["RAILS_ENV"]}}.key", base: root).any?
      end
    end
  end
end
