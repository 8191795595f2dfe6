<Configuration>
  <Appenders>
    <Console name="console">
      <PatternLayout pattern="%d %c{1} [%p] %m%n"/>
    </Console>
  </Appenders>
  <Loggers>
    <Root level="info">
      <AppenderRef ref="console"/>
    </Root>
  </Loggers>
</Configuration>
