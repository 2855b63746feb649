<?xml version="1.0"?>
<!-- SPDX-License-Identifier: GPL-2.0 -->
<!-- In the format of Phoronix Test Suite 10.8. The figures are made up. -->
<PhoronixTestSuite>
  <Generated>
    <Title>sample</Title>
  </Generated>
  <System>
    <Identifier>guest</Identifier>
  </System>
  <Result>
    <Identifier>pts/sqlite-2.2.0</Identifier>
    <Title>SQLite</Title>
    <Description>Threads / Copies: 1</Description>
    <Scale>Seconds</Scale>
    <Proportion>LIB</Proportion>
    <DisplayFormat>BAR_GRAPH</DisplayFormat>
    <Data>
      <Entry>
        <Identifier>guest</Identifier>
        <Value>12.5</Value>
        <RawString>12.4:12.5:12.6</RawString>
      </Entry>
    </Data>
  </Result>
  <Result>
    <Identifier>pts/sqlite-2.2.0</Identifier>
    <Title>SQLite</Title>
    <Description>Threads / Copies: 2</Description>
    <Scale>Seconds</Scale>
    <Proportion>LIB</Proportion>
    <DisplayFormat>BAR_GRAPH</DisplayFormat>
    <Data>
      <Entry>
        <Identifier>guest</Identifier>
        <Value></Value>
        <RawString></RawString>
      </Entry>
    </Data>
  </Result>
  <Result>
    <Identifier>pts/sqlite-2.2.0</Identifier>
    <Title>SQLite</Title>
    <Description>CPU Usage Monitor</Description>
    <Scale>Percent</Scale>
    <Proportion>LIB</Proportion>
    <DisplayFormat>LINE_GRAPH</DisplayFormat>
    <Data>
      <Entry>
        <Identifier>guest</Identifier>
        <Value>3,97,98</Value>
        <RawString></RawString>
      </Entry>
    </Data>
  </Result>
  <Result>
    <Identifier>pts/redis-1.4.0</Identifier>
    <Title>Redis</Title>
    <Description>Test: GET &amp; SET</Description>
    <Scale>Requests Per Second</Scale>
    <Proportion>HIB</Proportion>
    <DisplayFormat>BAR_GRAPH</DisplayFormat>
    <Data>
      <Entry>
        <Identifier>guest</Identifier>
        <Value>98765.43</Value>
        <RawString>98765.43</RawString>
      </Entry>
    </Data>
  </Result>
</PhoronixTestSuite>
