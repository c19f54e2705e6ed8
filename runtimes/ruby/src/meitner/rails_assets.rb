# frozen_string_literal: true

require_relative "env"

module Meitner
  # Rails puts SCRIPT_NAME before the paths of routes, but not of assets. This adds it to those.
  module RailsAssets
    def self.install = ActiveSupport.on_load(:action_view) { prepend RailsAssets }

    def compute_asset_path(*)
      path = super
      # A mailer's view has no request, and a mounted engine has a longer SCRIPT_NAME.
      prefix = request&.get_header(Env::PREFIX) if respond_to?(:request)
      prefix && !config.relative_url_root && path.start_with?("/") ? "#{prefix}#{path}" : path
    end
  end
end
