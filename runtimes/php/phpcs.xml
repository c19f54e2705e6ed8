<?xml version="1.0"?>
<ruleset name="Meitner">
  <file>src</file>
  <file>../../examples/php</file>
  <file>../../crates/meitner/tests/e2e/cases</file>
  <arg name="extensions" value="php"/>
  <rule ref="PSR12"/>
  <rule ref="Generic.PHP.RequireStrictTypes"/>
  <rule ref="Generic.CodeAnalysis.UnusedFunctionParameter"/>
  <!-- A function's main file both requires others and declares its handler. -->
  <rule ref="PSR1.Files.SideEffects">
    <exclude-pattern>*/examples/*</exclude-pattern>
    <exclude-pattern>*/tests/*</exclude-pattern>
  </rule>
</ruleset>
